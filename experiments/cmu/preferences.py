"""Do people's category preferences form clusters? Draws their PCA, and tests k-means on them."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

from neurank.features.moments import preferences
from neurank.study.config.build import load_data
from neurank.study.config.composer import compose

CLUSTERS, DRAWS = range(2, 7), 99


def silhouette(points):
    """How well k-means separates the points, at its best k."""
    return max(
        silhouette_score(points, KMeans(k, n_init=3, random_state=0).fit_predict(points))
        for k in CLUSTERS
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture")
parser.add_argument("overrides", nargs="*", help="data= and data.path=")
arguments = parser.parse_args()

table = preferences(*load_data(compose(arguments.overrides)).collections).drop("person")
pca = PCA()
points = pca.fit_transform(scale(SimpleImputer().fit_transform(table.to_numpy())))
shares = pca.explained_variance_ratio_

# One Gaussian cloud with the same covariance has no clusters, yet k-means still cuts it.
random = np.random.default_rng(0)
clouds = [silhouette(random.normal(0, points.std(0), points.shape)) for _ in range(DRAWS)]
observed = silhouette(points)
print(f"{len(points)} people, {points.shape[1]} moments")
print(f"The first two components explain {shares[0]:.1%} and {shares[1]:.1%} of the variance.")
print(f"Best silhouette: {observed:.3f}. One cloud gives {min(clouds):.3f} to {max(clouds):.3f}.")

figure = Figure((5.6, 4), layout="constrained")
axes = figure.add_subplot()
axes.scatter(*points[:, :2].T, s=12, alpha=0.7, color="#2166ac", linewidths=0)
axes.set(xlabel=f"First component ({shares[0]:.0%})", ylabel=f"Second component ({shares[1]:.0%})")
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(arguments.picture, dpi=130)
