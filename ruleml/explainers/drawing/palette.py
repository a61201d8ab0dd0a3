"""The colours of every picture and page."""

INK = "#1d2733"
MUTED = "#5f6b7a"
LINE = "#8d98a7"
BORDER = "#d5dae1"
TRACK = "#e9ecf0"
PAPER = "#ffffff"
HIGHLIGHT = "#fff6d6"
WARNING = "#a3400b"

# Six of Okabe and Ito's colours for colour-blind readers, and three from Paul Tol's muted set.
CLASS_COLORS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#332288",
    "#882255",
    "#ddcc77",
)


def class_color(place: int) -> str:
    """The colour of the class at a place in `classes`. Colours repeat after the ninth."""
    return CLASS_COLORS[place % len(CLASS_COLORS)]


def tint(color: str, strength: float) -> str:
    """A colour thinned with white: 0 gives white, and 1 the colour itself."""
    channels = (round(255 - (255 - channel) * strength) for channel in bytes.fromhex(color[1:]))
    return f"#{bytes(channels).hex()}"
