import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, StepPatch
from scipy.stats import chi2, norm
from support import blobs, penguins, quiet_fit, random_mixture, with_gaps

from bellmix import InputError, Mixture, Noise, compare_with_kmeans, em_steps, plot
from bellmix.plot import style

LINE = Mixture([0.3, 0.7], [0, 5], [1, 4], ["height"])


@pytest.fixture
def ax():
    return Figure().subplots()


def bars(ax):
    return next(patch for patch in ax.patches if isinstance(patch, StepPatch)).get_data()


def outlines(ax):
    return [patch.get_xy() for patch in ax.patches if isinstance(patch, Polygon)]


def points(ax):
    return [np.ma.filled(marks.get_offsets(), np.nan) for marks in ax.collections]


def test_curves_are_the_weighted_densities(ax):
    assert plot.histogram(LINE, LINE.sample(500, 0), ax=ax) is ax
    x, total = ax.lines[2].get_data()
    expected = [0.3 * norm.pdf(x, 0, 1), 0.7 * norm.pdf(x, 5, 2)]
    for line, heights in zip(ax.lines, expected, strict=False):
        np.testing.assert_allclose(np.nan_to_num(line.get_ydata()), heights, atol=2e-4)
    np.testing.assert_allclose(total, sum(expected))
    assert ax.lines[3].get_xdata()[0] == LINE.thresholds()[0]
    assert ax.get_xlabel() == "height"


def test_bars_count_weights_as_repeats_and_follow_the_recording_step():
    X = LINE.sample(3000, 0).round()
    values, counts = np.unique(X, return_counts=True)
    repeated = bars(plot.histogram(LINE, X, ax=Figure().subplots()))
    weighted = bars(plot.histogram(LINE, values, sample_weight=counts, ax=Figure().subplots()))
    for heights, edges, _ in repeated, weighted:
        np.testing.assert_allclose(edges % 1, 0.5)
        np.testing.assert_allclose(heights[heights > 0], counts / 3000)


@pytest.mark.parametrize("units", [(1, 1, 1), (1e-6, 1, 1e9)])
def test_ellipses_hold_95_percent_of_each_component(ax, units):
    plain = random_mixture(3, 3)
    mixture = plain.replace(
        means=plain.means * units, covariances=plain.covariances * np.outer(units, units)
    )
    plot.scatter(mixture, columns=[2, 0], ax=ax)
    part = plain.marginal([2, 0])
    for outline, mean, covariance in zip(outlines(ax), part.means, part.covariances, strict=True):
        offsets = outline / np.take(units, [2, 0]) - mean
        squares = np.einsum("ij,jk,ik->i", offsets, np.linalg.inv(covariance), offsets)
        np.testing.assert_allclose(squares, chi2.ppf(0.95, 2))
        np.testing.assert_allclose(offsets[:-1].mean(axis=0), 0, atol=1e-9)


def test_the_projection_finds_groups_among_louder_columns(ax):
    X = np.random.default_rng(0).normal(size=(300, 8)) * 1000
    X[:, [2, 5]] = blobs()[0]
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    plot.scatter(quiet_fit(frame, 3, covariance_type="tied"), frame, ax=ax)
    groups = points(ax)
    centres = np.array([group.mean(axis=0) for group in groups])
    for k, group in enumerate(groups):
        assert (np.linalg.norm(group[:, None] - centres, axis=2).argmin(axis=1) == k).all()
        np.testing.assert_allclose(outlines(ax)[k][:-1].mean(axis=0), centres[k], atol=1e-3)
    assert ax.get_xlabel().endswith(("c and f", "f and c"))


def test_many_rows_are_sampled_by_weight(ax):
    mixture = Mixture([0.9, 0.1], [[0, 0], [9, 9]], [[1, 1], [1, 1]])
    X, labels = blobs(mixture.means, 50_000)
    plot.scatter(mixture, X, sample_weight=np.where(labels, 1, 9), ax=ax)
    np.testing.assert_allclose([len(group) for group in points(ax)], [1800, 200], atol=50)


def test_sentinels_do_not_squash_the_view_and_are_mentioned(ax):
    X = blobs()[0]
    X[:6, 0], X[6:9, 1] = 999999, np.nan
    plot.scatter(quiet_fit(X, 4), X, ax=ax)
    assert -6 < ax.get_xlim()[0] < ax.get_xlim()[1] < 16
    assert ax.get_title("right").splitlines() == [
        "1 component out of view",
        "2.0% of rows out of view",
        "1.0% of rows left out for gaps",
    ]


def test_users_text_is_literal_and_noise_is_named(ax):
    noise, names = Noise(0.1, (-20, -20), (20, 20)), ["$\\bad{$", "_b <i>"]
    mixture = random_mixture(2, 2, columns=names, component_names=names, noise=noise)
    X = mixture.sample(200, 0)
    plot.scatter(mixture, X, ax=ax)
    entries = [entry.get_text() for entry in ax.get_legend().get_texts()]
    assert entries == ["0 $\\bad{$", "1 _b <i>", "noise"]
    assert len(points(ax)[0]) == (mixture.predict(X) == -1).sum() > 0
    # As mathematics, these names would fail to draw.
    for drawn in ax, plot.weights(mixture, ax=Figure().subplots()):
        drawn.figure.draw_without_rendering()


def test_no_two_of_fifty_components_look_alike():
    assert len({(style.colour(k), style.marker(k)) for k in range(-1, 50)}) == 51


def test_criterion_shows_each_candidate(ax):
    model = quiet_fit(blobs()[0], range(1, 5), covariance_type=["tied", "diag"])
    plot.criterion(model, ax=ax)
    drawn = {tuple(point) for line in ax.lines[:-1] for point in line.get_xydata()}
    assert drawn == {(c.n_components, c.bic) for c in model.selection_ if not c.set_aside}
    assert ax.lines[-1].get_xydata().tolist() == [[3, model.selection_[0].bic]]


def test_criterion_joins_only_neighbouring_counts(ax):
    plot.criterion(quiet_fit(blobs()[0], [1, 2, 3, 6], covariance_type="tied"), ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), [1, 2, 3, np.nan, 6])


def test_criterion_of_a_given_count_is_drawn_against_the_structures(ax):
    model = quiet_fit(blobs()[0], 3, covariance_type=["full", "tied", "diag"])
    plot.criterion(model, ax=ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert dict(zip(names, ax.lines[0].get_xdata(), strict=True)) == {
        c.covariance_type: c.bic - model.selection_[0].bic for c in model.selection_
    }


def test_a_cut_off_has_its_interval_as_a_labelled_band(ax):
    X = blobs([[0], [5]])[0]
    model = quiet_fit(X, 2, covariance_type="tied")
    refits = model.bootstrap(X, 10)
    band = plot.histogram(model, X, intervals=refits, ax=ax).patches[-1]
    ends = [*refits.thresholds.low, *refits.thresholds.high]
    assert [band.get_x(), band.get_x() + band.get_width()] == pytest.approx(ends)
    assert ax.texts[-1].get_text().endswith("95% interval {:.3f} to {:.3f}".format(*ends))
    with pytest.raises(InputError, match="this model's bootstrap"):
        plot.histogram(model, X, intervals=ends, ax=ax)


def test_convergence_runs_from_the_start_to_the_last_result(ax):
    X = LINE.sample(200, 0)
    steps = list(em_steps(X, LINE, max_iter=4))
    expected = [m.logpdf(X).sum() for m in [LINE, *(step.mixture for step in steps)]]
    np.testing.assert_allclose(plot.convergence(iter(steps), ax=ax).lines[0].get_ydata(), expected)
    model = quiet_fit(X, 2)
    assert list(plot.convergence(model, ax=ax).lines[1].get_ydata()) == model.lower_bounds_


def test_weights_are_marked_with_sizes(ax):
    plot.weights(quiet_fit(blobs([[0], [50]], [30, 90])[0], 2), ax=ax)
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], [0.25, 0.75])
    assert ax.texts[0].get_text() == "25.0%  $N_k$ = 30.0"


def test_uncertainty_grows_between_components(ax):
    mixture = Mixture([0.5, 0.5], [[0, 0], [6, 0]], [[1, 1], [1, 1]])
    plot.uncertainty(mixture, [[0, 0], [2.5, 1], [2.9, 0], [6, 1]], ax=ax)
    assert (np.diff(ax.collections[0].get_sizes()) > 0).all()
    assert ax.get_title("right") == "25.0% of rows under 90% sure"


def test_beside_kmeans_rings_the_rows_that_differ():
    X = penguins().iloc[:, :2]
    comparison = compare_with_kmeans(X, 3)
    for panel in plot.beside_kmeans(comparison, X, ax=Figure().subplots(1, 2)):
        np.testing.assert_array_equal(points(panel)[-1], X.to_numpy()[comparison.differing_rows])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("k", "d"), [(1, 1), (1, 4), (2, 2), (12, 4)])
def test_awkward_fits_draw_and_leave_settings_alone(k, d):
    X = with_gaps(random_mixture(k, d).sample(400, 0), 0.05)
    X[:, 1:2] = 7
    model = quiet_fit(X, k, covariance_type="diag", noise=k == 2)
    pyplot.close(pyplot.figure())
    settings = dict(matplotlib.rcParams)
    functions = [plot.histogram, plot.uncertainty, plot.pairs, plot.beside_kmeans, plot.scatter]
    for function in functions[: 4 if d == 1 else 5]:
        panels = np.ravel(function(model, X))
        assert np.isfinite([panel.axis() for panel in panels]).all()
        pyplot.close(panels[0].figure)
    assert dict(matplotlib.rcParams) == settings


def test_mistakes_are_named(ax):
    for message, function, model in [
        ("no candidates", plot.criterion, LINE),
        ("histogram", plot.scatter, LINE),
        ("em_steps", plot.convergence, LINE),
        ("a fitted mixture model", plot.weights, [1, 2]),
        ("2 x 2 axes", plot.pairs, random_mixture(2, 2)),
    ]:
        with pytest.raises(InputError, match=message):
            function(model, ax=ax)
