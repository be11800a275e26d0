"""The table and the chart of benchmarks/compare_methods.py, against manually computed values."""

from xml.etree import ElementTree

from experiment.options import read_options
from tests.benchmarks.chart import draw_chart
from tests.benchmarks.compare_methods import (
    SETTINGS,
    UNWEIGHTED_SETTING,
    format_table,
    parse_totals,
    run_settings,
)


def test_totals_are_parsed_by_course_report_and_start():
    text = "-\nコース1\n[1]\ntotal rewards: -9\nno goal: the policy loops at 1,2,-3,4\n[2]\n"
    text += "total rewards: -12\nコース2\n[1]\ntotal rewards: -8\n"
    assert parse_totals(text) == [[[-9, None], [-12]], [[-8]]]


def test_table_row_has_means_and_standard_errors():
    runs = [[[[-20, None], [-9, -11]]], [[[-10, -14], [-12, None]]]]  # two seeds, two reports
    row = list(format_table({("on", 0.4): runs}, [[-9, -10]], 100))[-1]
    assert row == "| 1 | on, 0.4 | -16.00 ± 4.00 | -11.00 ± 1.00 | 25.0 ± 25.0 | 2 |"


def test_only_the_unweighted_setting_runs_the_edited_script(monkeypatch):
    def get_fake_stdout(method, *args, root):
        source = (root / "off_policy_mc.py").read_text(encoding="utf-8")
        is_weighted = "update(state, action, reward_sum, weight)" in source
        return f"コース1\n[1]\ntotal rewards: {-1 if is_weighted else -2}\n"

    monkeypatch.setattr("tests.benchmarks.compare_methods.get_script_stdout", get_fake_stdout)
    results = run_settings(seed_count=1, report_every=1)
    assert results.pop(UNWEIGHTED_SETTING) == [[[[-2]]]]
    assert list(results.values()) == [[[[[-1]]]]] * 4


def test_each_setting_gets_its_own_runs_in_seed_order(monkeypatch):
    def parse_script_args(method, *args, root):
        options = read_options(method, 1.0, args)  # no setting has this default epsilon
        return method, options.epsilon, options.seed, options.episodes, options.report_every

    monkeypatch.setattr("tests.benchmarks.compare_methods.get_script_stdout", parse_script_args)
    monkeypatch.setattr("tests.benchmarks.compare_methods.parse_totals", lambda run: run)
    assert run_settings(seed_count=3, report_every=7) == {
        setting: [(*setting[:2], seed, 70, 7) for seed in (0, 1, 2)] for setting in SETTINGS
    }


def test_curve_that_reaches_the_optimum_ends_on_its_line():
    svg = draw_chart([{("on", 0.4): [[-30, -20], [], [-9, -9]]}], [-9], 1000, 2)
    lines = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}polyline")
    *_, curve, optimum = (line.get("points").split() for line in lines)
    assert curve[-1] == optimum[-1] and curve[0] != optimum[0]
