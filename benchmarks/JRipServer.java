import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import weka.classifiers.rules.JRip;
import weka.core.FastVector;
import weka.core.Instances;

/**
 * Fits Weka's JRip on request, so that one warm JVM serves a whole benchmark.
 *
 * <p>A request is a line of tab-separated fields: an ARFF file, the number of its rows to train on,
 * and the number of fits. The answer is a line of the least seconds that a fit took, the seconds to
 * predict, the rules, the conditions, and the class index predicted for each remaining row.
 */
public class JRipServer {
    public static void main(String[] arguments) throws Exception {
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String request; (request = requests.readLine()) != null; ) {
            String[] fields = request.split("\t");
            try (BufferedReader file = new BufferedReader(new FileReader(fields[0]))) {
                int trainRows = Integer.parseInt(fields[1]), fits = Integer.parseInt(fields[2]);
                System.out.println(answer(new Instances(file), trainRows, fits));
            }
        }
    }

    static String answer(Instances data, int trainRows, int fits) throws Exception {
        data.setClassIndex(data.numAttributes() - 1);
        Instances train = new Instances(data, 0, trainRows);
        JRip model = null;
        long fitNanos = Long.MAX_VALUE;
        for (int i = 0; i < fits; i++) {
            model = new JRip();
            long start = System.nanoTime();
            model.buildClassifier(train);
            fitNanos = Math.min(fitNanos, System.nanoTime() - start);
        }

        int[] predicted = new int[data.numInstances() - trainRows];
        long start = System.nanoTime();
        for (int i = 0; i < predicted.length; i++) {
            predicted[i] = (int) model.classifyInstance(data.instance(trainRows + i));
        }
        long predictNanos = System.nanoTime() - start;

        FastVector rules = model.getRuleset();
        int conditions = 0;
        for (int i = 0; i < rules.size(); i++) {
            conditions += (int) ((weka.classifiers.rules.Rule) rules.elementAt(i)).size();
        }
        StringBuilder line = new StringBuilder();
        line.append(fitNanos / 1e9).append(' ').append(predictNanos / 1e9);
        line.append(' ').append(rules.size()).append(' ').append(conditions);
        for (int code : predicted) {
            line.append(' ').append(code);
        }
        return line.toString();
    }
}
