"""The thresholds of the table checks, with their reasons.

R2 is the share of the target's variance that a column explains. ICC is the intraclass correlation
of the surrogate model's held-out errors.
"""

# Per search, after Bonferroni correction. An audit runs about ten searches, so chance gives a false
# positive on about 1% of clean tables at most.
SIGNIFICANCE_LEVEL = 0.001

# A column with this kappa within groups is constant in them. Below 1 to allow for entry errors.
MIN_CONSTANT_KAPPA = 0.9

# The ICC that makes a key an entity, by its other evidence: an id's name or format; constant
# features or equal sizes, which categories can have too; or none.
MIN_ICC_ID = 0.03
MIN_ICC_SUPPORTED = 0.15
MIN_ICC_UNSUPPORTED = 0.3

# The number of groups that separates entities from categories, in the same three cases.
MIN_GROUPS_ID = 5
MIN_GROUPS_SUPPORTED = 10
MIN_GROUPS_UNSUPPORTED = 30

# A table of up to SMALL_TABLE_ROWS cannot hold MIN_GROUPS_UNSUPPORTED entities. There, groups of up
# to MIN_CATEGORY_ROWS rows count as entities.
SMALL_TABLE_ROWS = 150
MIN_CATEGORY_ROWS = 10

# Below this ICC among rows close in time, shuffling changes a score by less than its noise.
MIN_ICC_TIME = 0.02

# The fall in R2 that a key needs unless it is an id or an event time. The errors of a near-perfect
# fit are mostly misspecification, which any feature with repeated values can reduce.
MIN_SCORE_DROP = 0.015

# Strict, because the match probabilities allow only for pairwise dependence between columns.
DUPLICATE_FALSE_DISCOVERY_RATE = 0.01

# With no split, a few duplicates are a note: they are common and do not change a score. They are a
# suspect from this share of the rows (twice it for near-duplicates), or from this many rows if
# fewer than CONCLUSIVE_EXPECTED_MATCHES are expected by chance.
MIN_DUPLICATE_SHARE = 0.02
MIN_DUPLICATE_ROWS = 10
CONCLUSIVE_EXPECTED_MATCHES = 1e-12

# If most identical rows are chance, the probabilities of rare ones are underestimated too, so the
# significant ones must make up this share of the table.
MIN_DUPLICATE_SHARE_AMONG_TIES = 0.05

# Caps the evidence from an equal target in identical rows, since the features partly predict it.
MAX_TARGET_LIKELIHOOD_RATIO = 20

# With fewer unique rows than this share, chance implies that most possible rows were observed.
# The repeats are duplicates if the observed rows are under five times this share of the possible.
SATURATION_SINGLETON_SHARE = 0.05

# A near-duplicate number is within this many typical differences of its original.
NEAR_DUPLICATE_TOLERANCE = 0.25

# The R2 of a column that is exactly, or nearly, the target. The best valid single columns in public
# tables (a mushroom's odour, a petal's width) stay under 0.95.
EXACT_PROXY_R2 = 0.999
NEAR_PROXY_R2 = 0.97

# Sufficient for a label-like form: an indicator of a word or a value, or four or more ordinal
# classes along one formula.
LABEL_PROXY_R2 = 0.9

# Sufficient only with other evidence: for the first, the target's own coding and scale; for the
# second, a bound, missingness or a name that links the column to the target.
NOISY_PROXY_R2 = 0.6
STRONG_FEATURE_R2 = 0.45

# A dominant feature has at least this R2, and the surrogate loses this share of its R2 without it.
DOMINANT_FEATURE_R2 = 0.08
DOMINANT_FEATURE_SHARE = 0.25

# A follow-up time predicts its event weakly if censoring is early or the event is rare.
MIN_FOLLOW_UP_R2 = 0.03

# Rows have one class if its share has moved this far from its base rate towards 1.
MIN_CLASS_PURITY = 0.95

# A condition implies an outcome if it leaves at most this ratio of observed to expected exceptions.
# Valid features seldom make a rare outcome nearly certain, so its limit is higher.
MAX_EXCEPTION_RATIO = 0.02
MAX_EXCEPTION_RATIO_RARE = 0.12

# The other features must predict at least this share of the base rate of exceptions.
MIN_UNEXPLAINED_SHARE = 0.5

# Rows around a cutoff are at most this many times sparser than the column's 90th percentile.
MAX_CUTOFF_SPARSITY = 2

# A set of post-outcome columns leaks if the surrogate has this R2, and owes them this share of it.
MIN_JOINT_R2 = 0.05
MIN_JOINT_SHARE = 0.5

# Valid ids that follow the collection date often reach an R2 of 0.15.
MIN_IDENTIFIER_R2 = 0.2

# For a metric whose best value is 1.
NEAR_PERFECT_SCORE = 0.99
