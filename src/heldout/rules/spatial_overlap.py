from heldout.rules import Rule

SPATIAL_OVERLAP = Rule(
    id="spatial-overlap",
    title="Test rows lie next to training rows",
    commands=("audit", "run"),
    meaning=(
        "Spatial leakage: neighbouring rows are alike, and the split puts them on both sides. The "
        "model interpolates between known locations, so the score does not hold in a new area. "
        "Dropping the coordinates does not fix this, because other features vary with location "
        "too. If the model will only fill in between the same locations, the score is right."
    ),
    setup="""
import numpy as np
from sklearn.model_selection import KFold
import heldout

rng = np.random.default_rng(0)
lat, lon = rng.uniform(45, 50, 600), rng.uniform(5, 10, 600)
data = {
    "lat": lat,
    "lon": lon,
    "elevation": 100 * lat + rng.normal(size=600),
    "distance_to_coast": 70 * lon + rng.normal(size=600),
    "biomass": np.sin(2 * lat) * np.sin(2 * lon) + rng.normal(0, 0.2, 600),
}
""",
    wrong="""
cv = KFold(5, shuffle=True, random_state=0)
print(heldout.audit(data, "biomass", coordinates="lat,lon", cv=cv))
""",
    right="""
cv = heldout.Folds(5, coordinates="lat,lon", buffer="10km")
print(heldout.audit(data, "biomass", coordinates="lat,lon", buffer="10km", cv=cv))
""",
    bias=(
        "None without spatial autocorrelation; large where rows are dense or clustered within its "
        "range. A shuffled R2 above 0.5 can be near 0 on spatial blocks."
    ),
    lesson="overlap",
)
