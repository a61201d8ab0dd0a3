"""Fits on a cluster, after a fork, and where nothing can be written."""

import multiprocessing
import os
import subprocess
import sys

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import ruleml
from tests.estimators import CLASSIFIERS, each
from tests.frames import messy_frame

parallel = each([estimator for estimator in CLASSIFIERS if "n_jobs" in estimator.get_params()])


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, scheduler_kwargs=LOOPBACK, **options) as local,
        distributed.Client(local) as client,
    ):
        yield client


# Even with no dashboard the scheduler serves health checks, by default on every interface.
LOOPBACK = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


def tasks_run(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


@pytest.mark.xdist_group("cluster")
def test_a_cluster_fits_the_same_model(cluster, parallel):
    X, y = messy_frame(300)
    alone = clone(parallel).fit(X, y)
    with joblib.parallel_config(backend="dask"):
        spread = parallel.set_params(n_jobs=2).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(spread, alone.predict_proba(X))


@pytest.mark.xdist_group("cluster")
@pytest.mark.parametrize("name", ["HierarchicalLADClassifier", "RandomDecisionTreesClassifier"])
def test_the_work_reaches_the_cluster(cluster, name):
    before = tasks_run(cluster)
    with joblib.parallel_config(backend="dask"):
        getattr(ruleml, name)(n_jobs=2).fit(*messy_frame(300))
    assert tasks_run(cluster) > before


def fitted_rules(name):
    return getattr(ruleml, name)(n_jobs=2).fit(*messy_frame(200)).model_.to_frame()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_fit_works_after_a_fork():
    before = fitted_rules("HierarchicalLADClassifier")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        after = pool.apply_async(fitted_rules, ["HierarchicalLADClassifier"]).get(timeout=120)
    assert after.equals(before)


def test_kernels_compile_where_no_cache_can_be_written():
    # numba tries to make a temporary file in each folder; permissions would not stop root.
    script = """
import tempfile
def refuse(*args, **kwargs):
    raise PermissionError("read-only")
tempfile.TemporaryFile = refuse
import ruleml
from ruleml.kernels.matching import match_tests
assert match_tests.stats.cache_path is None
print(ruleml.parse("Test 1: a?\\n+1 if x > 0\\nOtherwise: b").predict({"x": 1})[0])
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert done.stdout == "a\n", done.stderr
    assert done.stderr.count("is compiling") == 1
