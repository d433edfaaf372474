"""Every tuned constant of the search and of convergence. None changes what a model means.

Gains and margins are in nats of log-likelihood, and work is in rough nanoseconds.

Each block of the search says what it protects: the data on which a fit gets worse or slower when
its constants change. `python -m benchmarks.constants` measures that for the core of the search.
"""

# ---- How hard to search
# Protects the overlapping S3 set, which needs the boost, and cytometry at K = 8, which needs
# SAMPLED_ROWS_PAID. The rest only trades time, and SEARCH_CELLS bounds memory.

# The search may cost this many passes over all rows, and NARROW_PASSES / (NARROW_COLUMNS + d) more,
# since narrow rows are cheap beside what other tools spend on them.
PASSES = 4
NARROW_PASSES = 120
NARROW_COLUMNS = 3
# A small table is searched as hard as one this many times as long, up to BOOSTED_ROWS.
SMALL_DATA_BOOST = 120
BOOSTED_ROWS = 600_000
# A table that is sampled is searched at least as hard as one of this many rows.
SAMPLED_ROWS_PAID = 200_000
# Neither goes beyond the rows whose pass would be this much work. Half of it costs the digits some
# of their groups.
BOOSTED_WORK = 2e8
# The least and the most EM steps, summed over models.
STEP_RANGE = (30, 5000)
# The budget buys a start, or a move in each round, for this many steps.
STEPS_A_START = 40
MOST_STARTS = 18
STEPS_A_MOVE = 60
MOST_MOVES = 12
# The cells of covariance in one batch of starts or moves, which bounds memory.
SEARCH_CELLS = 30_000_000

# ---- The rows to search on
# Protects S3 (SAMPLE_GAIN), 200,000 overlapping rows of 8 columns (NOISY_PARAMETERS), and groups of
# one row in a thousand. The exact sizes matter little.

# The least rows in the search's sample.
SEARCH_ROWS = 3200
# It has at least this many rows for each component, or for each column of a dense covariance.
ROWS_A_COMPONENT = 150
ROWS_A_COLUMN = 8
# A sample is drawn only if the table is this many times larger.
SAMPLE_GAIN = 3
# A larger table is represented by this many rows, within this many cells: enough to hold a few
# hundred rows of a group of one in a thousand.
STANDARD_ROWS = 1 << 18
STANDARD_CELLS = 1 << 23
# The search's sample is picked from those, or from this many rows for each that it keeps.
JUDGED_PER_KEPT = 4
# The shares of the rows, least well explained first, that are drawn more often.
TAIL_SHARES = (0.0005, 0.003, 0.02)
# Where groups overlap, the winner races again on a sample this many times larger.
SECOND_SAMPLE = 10
# If that is most of the table, a step there may cost only this much.
SECOND_RACE_WORK = 2e7
# With more parameters than this in a component, a sample's optima are partly noise, so its search
# gets only 1 / NOISY_SAVING of the budget.
NOISY_PARAMETERS = 25
NOISY_SAVING = 5

# ---- Skipping far components
# Protects the time of fits to photo patches.

# On the way, a responsibility below this counts as 0, which moves a parameter in its tenth digit.
# The likelihood that is reported is exact.
SKIPPED_SHARE = 1e-9
# Rows are reordered for that from this many components, this much work a row and this many rows,
# as long as the copy stays within this many cells.
SKIPPING_COUNT = 12
SKIPPING_ROW_WORK = 100
SKIPPING_ROWS = 4096
SKIPPING_CELLS = 1 << 26
# They are sorted into cells of about this many rows, which is one block of the pass.
ROWS_A_CELL = 256
MOST_CELLS = 512
# If rows in a cell are still this far apart, as a share of any two, there is too little to skip.
LOOSEST_CELLS = 0.3

# ---- Starts
# Protects 50 separate groups in 60,000 rows (UNPOLISHED_COUNT), the 8 x 8 digits
# (STICKY_ROWS_A_COLUMN), and MNIST and embeddings (the principal axes). The others only trade time.

# k-means need only be near an optimum, since EM follows.
START_LLOYD_STEPS = 4
# With more components than this, k-means++ leaves some group without a centre, so the best start is
# polished by breathing k-means.
UNPOLISHED_COUNT = 6
# Columns are clipped at this many deviations before their shape is judged, so that outliers do not.
CLIPPED_AT = 4
# With fewer rows than this for each component and column, EM cannot leave a full start, so half of
# the starts go through a simpler structure. So do those of a second race above WIDE_COLUMNS.
STICKY_ROWS_A_COLUMN = 10
WIDE_COLUMNS = 12
# On a wide table, k-means sees this many principal axes for each group, and a few more.
AXES_A_GROUP = 2
SPARE_AXES = 20
# EM on them keeps this many rows in a component for each, and adds this share of their variance.
ROWS_AN_AXIS = 8
AXES_RIDGE = 0.01
# How many smaller counts a Bayesian fit also starts from.
SPARE_COUNTS = 12
# The share of the rows that noise starts with.
STARTING_NOISE = 0.05
# The most rows that k-means++ seeds are drawn from.
SEEDING_ROWS = 100_000

# k-means sees categorical columns as indicators of their levels, projected onto at most this many
# directions.
LEVEL_DIRECTIONS = 64
# A start's shares are drawn this far towards those of all rows, since EM cannot leave a share of 0.
START_BLEND = 0.1

# ---- Races
# Protects S3 (OVERLAP), tied fits to uneven groups and to a tissue's principal components (the
# repeated attempts), and the time of 25 groups (STARTS_AN_AGREEMENT). The cycles only trade time.

# SQUAREM cycles: enough to drop poor runs, to rank close ones, and to end.
SHORT_RACE = 2
MEDIUM_RACE = 4
RACE_CYCLES = 12
# A run that expects to gain less than this is as good as finished.
RACE_SETTLED = 0.02
# A cycle is cut short if its first step gains this many times less than that.
NEGLIGIBLE_GAIN_RATIO = 100
# Two runs that end this close found the same optimum.
SAME_OPTIMUM = 0.5
# A run may still gain this many times what it projects, since EM lingers near saddle points.
OPTIMISM = 10
# The landscape is easy if one in this many starts reaches the best.
STARTS_AN_AGREEMENT = 3
# Components overlap if -log max_k r_ik averages more than this.
OVERLAP = 0.02
# Rounds of moves without a gain before a hard search ends. If more than FEW_COMPONENTS overlap,
# there is one more for every two of them.
PATIENCE = 3
FEW_COMPONENTS = 3

# Where the starts disagree, the search is repeated until two attempts reach the best, within these
# limits. Each repeat starts with up to MOST_SPARES more components, and tries so many ways to
# merge.
MOST_ATTEMPTS = 5
CONFIRMING_WORK = 7e8
SAMPLED_CONFIRMING_WORK = 2e8
MOST_SPARES = 6
MERGES_TRIED = 3

# ---- Moves
# Protects the exact maximum on wine (annealing) and S3 (clumps). The shapes of splits and births
# matter little.

# How many runs with one more or one fewer component are never dropped from their race.
DETOURS_KEPT = 3
# A split into a core and a halo gives the core this share of the variance.
CORE_VARIANCE = 0.4
# A new component has this share of the pooled covariance, and a parent's rows over the divisor.
NEWBORN_VARIANCE = 0.7
NEWBORN_DIVISOR = 20
# How many rows are offered as birthplaces.
BIRTH_SITES = 8
# In a narrow table with enough rows, every other one is a clump, whose component starts narrower.
CLUMP_COLUMNS, CLUMP_LEAST_ROWS = 6, 500
CLUMP_VARIANCE = 0.1
# Of so many rows, this many are tried, each by the reach of this many neighbours.
CLUMP_ROWS, CLUMPS_TRIED, CLUMP_NEIGHBOURS = 2000, 100, 16
# A split moves each level's share by up to this part of itself, and a newborn gives this much to
# its birthplace's own levels.
LEVEL_SPLIT = 0.7
NEWBORN_LEVELS = 0.6
# A component looks for a partner to merge with among at most this many.
SIBLINGS_COMPARED = 100
# Power iterations towards a component's longest axis; a rough one splits as well.
POWER_STEPS = 6
# Annealing sweeps the rows this often, cooling from a temperature within HEAT to COLD.
ANNEALING_SWEEPS = 20
HEAT = (1.0, 2.0)
COLD = 0.3
# What a sweep costs in EM steps, and how many other moves a round has for each chain.
STEPS_A_SWEEP = 4
MOVES_A_CHAIN = 3
# With more rows than this for each component and column, EM moves rows well enough by itself.
ANNEALED_ROWS_A_COLUMN = 30

# ---- Weak components
# Protects the exact maximum on wine (SUSPECT_ROWS, THIN), log counts (AMID, SPIKE_CHARGE), clipped
# zeros (FLAT, PLANAR), and S3, which has a thin streak (COMPACT).

# A component with fewer than this many times the rows it needs is suspect if it is also thin:
# narrower, in some direction, than THIN times the typical variance.
SUSPECT_ROWS = 1.75
THIN = 0.01
# A spike within AMID deviations of another component pays this many nats for each of its rows: more
# than a mass of repeated values can earn, so that any sound fit comes first.
AMID = 3
SPIKE_CHARGE = 2
# Only a component whose peak is this many nats above the usual one is looked at for thinness.
COMPACT = 1.0
# A weak component inside a larger one pays this many times the price of a plane.
CHANCE_PRICE = 4
# Components whose means and spreads differ by less than this many deviations are duplicates.
TWIN_GAP = 0.05

# The least rows that a component needs under a prior.
FEWEST_ROWS = 4
# A floored component sits on one value if its rows' variance is below FLAT times the floor, and on
# a plane if the floor is below PLANAR times that variance.
FLAT = 0.3
PLANAR = 1e-4

# ---- How columns were recorded
# Protects log counts (UNEVEN_STEPS, STEPS_APART, HEAP_DISCREDIT), clipped zeros and rare amounts
# (DOMINANT_HEAP), a separate point mass (MOST_HEAP_NEIGHBOURS), and a clipped background
# (PILE_UP_STEPS).

# A value's step is judged from this many gaps on either side, of whose evidence this share may come
# from values that are off the grid.
STEP_NEIGHBOURS = 3
OFF_GRID_SHARE = 0.1
# Without repeats it takes this many gaps, all multiples of one step, to rule out chance. The least
# of them must be fewer steps than that.
GRID_GAPS = 10
# A column with more values than this, none of them common, is too fine for its step to vary much.
FINE_VALUES = 500
# Steps that differ by less than this factor count as one.
UNEVEN_STEPS = 1.2
# A heap has at least this many rows and this share of them. Only the heaviest are kept.
LEAST_HEAP_ROWS = 8
LEAST_HEAP_SHARE = 0.002
MOST_HEAPS = 32
# Its width takes in at most this share of the other rows.
MOST_HEAP_NEIGHBOURS = 0.25
# It stands apart if the gap to those rows is wider than their spread, and than this many steps.
STEPS_APART = 3
# A heap this many steps wide is a pile-up, as at a limit of detection, and raises the floor.
PILE_UP_STEPS = 4
# With over this share of the rows, it makes its column a flag for the few others.
DOMINANT_HEAP = 0.9
# A component that sits right on a heap is credited as if it had this many times the heap's
# variance.
HEAP_DISCREDIT = 25

# ---- The prior
# Protects iris, which must stay exact (ROWS_A_PARAMETER), and the time of dense fits to embeddings
# (STRENGTH_WORK).

# It is on with fewer rows than this for each covariance parameter, where the exact maximum loses
# over a tenth of a nat on each new row, unless each matrix has PLENTY_A_COLUMN rows for each
# column.
ROWS_A_PARAMETER = 5
PLENTY_A_COLUMN = 50
# How often the final run may be repeated because the groups it ends with ask for other strengths.
PRIOR_ROUNDS = 3
# The strengths are judged on this many components over d^3, and on at least two.
STRENGTH_WORK = 50_000_000

# Under "auto", each component's shares of levels are drawn towards those of all rows as if by this
# many rows: enough that no level is impossible, and too few to move a share that rows support.
LEVEL_PRIOR_ROWS = 0.5

# ---- Low-rank covariances
# Protects the time of fits to embeddings and MNIST, and a rank that small groups could inflate.

# The rank is chosen up to this, with at least this many rows in a component for each factor.
MOST_FACTORS = 32
ROWS_A_FACTOR = 8
# The passes that find a partition's loadings, which converge like a power iteration.
LOADING_STEPS = 3
# Above MOST_ROTATED_COLUMNS, a selection tries dense covariances only with this many rows for each
# component and column, and otherwise low-rank ones. On the 8 x 8 digits those have the better BIC.
DENSE_ROWS_A_COLUMN = 5
# Dense covariances are searched for directly only with a row for each component and column, and
# beyond this many columns with more in proportion, since their steps cost ever more.
COSTLY_COLUMNS = 100
# Otherwise they take plain steps from the groups that factors found, until a row gains less than
# this. The parameters far outnumber the rows, so finer steps would only fit noise.
WIDE_GAIN_A_ROW = 1e-3

# ---- Selection
# Protects candidates that must be as good as when fitted alone (SMALL_GRID). The rest trades time
# on iris and wine, or bounds memory.

# "auto" tries this many components, as mclust does, and grows by COUNT_GROWTH up to AUTO_LIMIT.
AUTO_COUNTS = 9
COUNT_GROWTH = 1.4
AUTO_LIMIT = 60
# The cells of covariance that "auto" may try in all, which keeps a selection within about 1 GB.
AUTO_GRID_CELLS = 12_000_000
# With more columns than this, it leaves out the structures whose M-step rotates axes.
MOST_ROTATED_COLUMNS = 40
# Starts for each candidate, and the cells of covariance in one batch of them.
GRID_STARTS = 3
GRID_CELLS = 320_000
# For up to SEEDING_ROUNDS, the best SEEDERS each give SEEDING_MOVES starts to their neighbours.
SEEDING_ROUNDS = 4
SEEDERS = 10
SEEDING_MOVES = 4
# The best this many get the full search, with 1 / LEADER_SAVING of a single fit's budget each.
LEADERS = 3
LEADER_SAVING = 4
# A candidate is rugged, and is searched again from the start, if most fresh starts fell short of
# its best by this many times the gap between two optima.
RUGGED = 20
# In a grid of at most this many entries and this much work, any rugged one is searched fully.
SMALL_GRID = 30
SMALL_GRID_WORK = 5e6
# What a parameter gains on a sample by fitting its noise, once the search has picked the luckiest.
NOISE_A_PARAMETER = 1.5
# With over twice this many rows, candidates are screened on this many. Those within the margin of
# the lead go on to all rows.
SCREENING_ROWS = 100_000
SCREENING_MARGIN = 9
# A candidate this near the lead is run to COARSE_PRECISION, which is also enough for the bootstrap.
CLOSE_TO_THE_LEAD = 3
COARSE_PRECISION = 1e-3
# How often that is repeated because the lead has changed.
LEADER_ROUNDS = 20
# Any other that could still win runs until it expects less than this, or for this many cycles.
CANDIDATE_SETTLED = 0.003
CANDIDATE_CYCLES = 40

# Each K of the winner's structure is run to its end for the table by K, within this many cycles.
TABLE_CYCLES = 15

# ---- The likelihood-ratio test

# Each replicate races this many partitions and this many splits. The observed rows get the same, so
# these set the test's power and speed, and not its level.
REPLICATE_STARTS = 3
REPLICATE_SPLITS = 6
# The cells of rows or of moments in one batch of replicates, and in one replicate at most.
REPLICATE_CELLS = 1_000_000
MOST_TESTED_CELLS = 20_000_000

# ---- SQUAREM and L-BFGS
# Protects 100,000 rows with 25 overlapping groups (SECANTS, RECENT_GAINS), the time of separate
# groups (QUICK_RATE), and that of MNIST and patches, where most jumps fail. The others are guards
# whose values matter little.

# The longest first jump, in EM steps, and how fast that limit follows a success or a failure.
FIRST_STRIDE = 4.0
STRIDE_GROWTH = 4
# The slowest rate of convergence that a projected gain assumes.
SLOWEST_RATE = 0.99
# No jump makes a component more than this many times smaller.
MOST_DWINDLING = 10
# How many past steps L-BFGS keeps, within this many cells of memory.
SECANTS = 25
SECANT_CELLS = 20_000_000
# No step moves a component further than about this many of its standard deviations.
REACH = 0.5
# A component below this share of the largest shortens only its own step.
DWINDLED_SHARE = 1e-3
# So does this share of the others, those that would move furthest. Among many, some always would.
FASTEST_SHARE = 0.2
# A step teaches curvature only if the slope eased by this share. If not, the next is ADVANCE times
# longer; after a loss it is RETREAT times shorter.
LEAST_CURVATURE = 0.01
ADVANCE = 3
RETREAT = 4
# A jump is not tried if it promises less than this share of what an EM step does.
STUNTED = 0.5
# Each time two jumps fail in a row, this many times more plain steps follow.
REST_GROWTH = 3
# How many of the latest gains count towards the gain still expected; only the last, if it is below
# QUICK_RATE times the one before.
RECENT_GAINS = 4
QUICK_RATE = 1e-3
# L-BFGS's own promise is believed up to this many times those gains.
MOST_PROMISE = 100

# ---- The final run
# Protects 100,000 rows with 25 overlapping groups, which crawl, and log counts (QUICK_ROTATIONS).

MAX_STEPS = 3000
# The tolerance starts at rounding error, as if there were at least PRECISE_ROWS, and at most here.
PRECISE_ROWS = 1000
TIGHT_TOLERANCE = 1e-3
# It loosens tenfold in this many steps. From so many rows, or rows times parameters, it takes only
# the second number less d / 3.
STEPS_A_DECADE = 60
COSTLY_ROWS = 50_000
COSTLY_PRODUCTS = 1e8
COSTLY_STEPS_A_DECADE = 12
# However few the rows, an accelerated step costs about what a pass over this many would.
M_STEP_ROWS = 5000
# It loosens as far as this for each row, in proportion to the parameters beyond FEW_PARAMETERS...
LOOSE_PER_ROW = 1e-6
FEW_PARAMETERS = 50
# ...and at most to the larger of these, which leaves parameters within a tenth of their errors.
LOOSE_TOLERANCE = 0.3
LOOSE_PER_PARAMETER = 1e-3
# A costly fit with fewer rows than this for each parameter stops within a fifth of their errors.
NOISY_ROWS_A_PARAMETER = 20
NOISY_PER_PARAMETER = 0.02
# It grows with the rows' mean weight, up to this.
HEAVIEST_ROW = 1e4
# A fall of less than this for each row is rounding: ten times that of a pass in float32 lanes.
ROUNDING_PER_ROW = 1e-5
# The tolerance and the sweeps of an iterative M-step, while runs are only being ranked.
QUICK_ROTATIONS = (1e-3, 2)
# Otherwise it sweeps to this tolerance, for SWEEP_WORK within the range EXACT_SWEEPS. Where that
# cuts it short, the next step goes on from there.
EXACT_ROTATION_TOLERANCE = 1e-10
EXACT_SWEEPS = (10, 2000)
SWEEP_WORK = 2_000_000

# ---- Measurement errors

# EM crawls where the errors' variance is over this many times a component's own, so the likelihood
# is then climbed directly, at most ASCENTS times.
FAINT = 10
ASCENTS = 4
# An ascent starts with this share of the errors' variance added, to let a variance of 0 grow again.
NUDGE = 0.01
# It stops at a step that gains this many times less than the tolerance, as more such steps follow.
ASCENT_MARGIN = 100
# A variance below this share of the errors' is reported as 0: a million rows could not tell it.
NO_SPREAD = 1e-4

# ---- Transforms

# They are chosen on this many rows, with quick mixtures of these sizes.
TRANSFORM_ROWS = 2000
PILOT_COUNTS = (1, 2, 4, 6)
QUICK_STEPS = 20
# The least scale of asinh is this quantile of the column's sizes.
LEAST_SCALE_QUANTILE = 0.05
# They must gain this many nats a row, since a rough mixture gains a little from any bend.
LEAST_TRANSFORM_GAIN = 0.05
# Kass and Raftery (1995) call a larger difference in BIC very strong evidence.
FAR_BETTER = 10

# ---- Groups

# They are found on this many rows, which hold 20 rows of a group of one in a thousand.
GROUPING_ROWS = 20_000
# A measurement makes no groups if it has under this share of the cells that the median one has.
LEAST_FILLED = 0.5
# Repeated values get noise of this many recording steps, which leaves no dip between two of them
# that counts as a valley.
TIE_NOISE = 0.4
# The structures among which the count is chosen: each component's own, a shared one, and diagonal.
GROUPING_STRUCTURES = ("VVV", "EEE", "VVI", "factor")

# Beyond COSTLY_COLUMNS, valleys and neighbours are looked for on this many principal axes.
VALLEY_AXES = 50
# The rows' density is smoothed over this many of a component's deviations.
VALLEY_WINDOW = 0.4
# A valley is real if it is this many standard errors deep, which evenly spread rows rarely reach...
VALLEY_EVIDENCE = 3
# ...and below this share of the lower peak, as between equal Gaussians 3.2 deviations apart.
BORDER_HEIGHT = 0.7
# A border this many nats below both groups' peaks is a bridge. The groups are then judged whole,
# and more strictly, since a curved group seen from the side also dips.
BRIDGE_DEPTH = 1.0
BRIDGE_HEIGHT = 0.5
# With no real valley, components that ICL prefers to one are groups if the rows dip this far.
DIP_HEIGHT = 0.8

# With the count given, neighbours are found among this many rows. A link falls by a factor of e in
# NEIGHBOUR_DECAY ranks, and the NEAR_NEIGHBOURS measure crowding and carry paths.
NEIGHBOUR_ROWS = 5000
NEIGHBOURS = 30
NEIGHBOUR_DECAY = 8
NEAR_NEIGHBOURS = 10
# The links that even an isolated group is taken to lose, where a row has 1 on average.
LEAST_CUT = 0.1
# Finer mixtures grow by this factor, up to this many components.
FINER_GROWTH = 1.35
MOST_PATCHES = 100
# One replaces a Gaussian for each group if it cuts this many times fewer links. Each nat a row by
# which its BIC is better, for each pair of columns, counts as a factor of e, up to MOST_CREDIT.
CLEANER_CUT = 2
MOST_CREDIT = 0.5

# Groups are refitted to this many resamples, for at most this many steps each.
STABILITY_RESAMPLES = 20
STABILITY_STEPS = 10
# A finer mixture is made and joined afresh, which costs more, so on fewer.
REJOINED_RESAMPLES = 8
# A group is doubtful below this mean Jaccard index, and the count below this share of resamples.
STABLE = 0.75
# A column that was not fitted is shown if this share of its variance lies between the groups.
TELLING_SHARE = 0.02
# A group with less than this share of the rows may be outliers.
SMALL_GROUP = 0.01

# ---- The classifier

# "auto" tries these counts in each class. Finer steps describe a class better, but classify alike.
CLASS_COUNTS = (1, 2, 3, 5, 8)
# It leaves each component this many rows, and this many for each column.
CLASS_ROWS_A_COMPONENT = 15
CLASS_ROWS_A_COLUMN = 2
# The structures that it tries. With more columns than this, dense ones would take many minutes.
CLASS_STRUCTURES = ("full", "tied", "diag")
CLASS_DENSE_COLUMNS = 1000
# The pull towards the pooled covariance, in sizes of an average component, and the diagonal's
# share. The search starts in the middle of each. The ends stand for none and for all.
CLASS_POOLING = (0.003, 0.03, 0.1, 0.3, 1, 3, 30)
CLASS_RIDGES = (1e-5, 1e-3, 0.01, 0.05, 0.15, 0.3, 0.6)
# It moves only for this gain in the Brier score summed over rows, a hundredth of one sure mistake,
# so that classes which are far apart keep moderate values.
LEAST_BRIER_GAIN = 0.02
# Several components in a class must save one sure mistake, or they win small tables by chance.
COMPONENTS_BRIER_GAIN = 2
# They are judged on this many rows, and on as many folds as keep classes x d^3 within this.
CLASS_JUDGED_ROWS = 10_000
CLASS_FOLD_WORK = 200_000_000
# The components take a few EM steps, and more where gaps must be filled. The diagonal's share is
# then (d / N)^2 up to this limit, since any fixed share would blur strongly correlated columns.
SETTLING_STEPS = 3
SETTLING_STEPS_WITH_GAPS = 15
MOST_SETTLING_RIDGE = 0.1

# ---- k-means
# Protects iris (the starts), the 8 x 8 digits (BREATH_STEPS), and the time of 1,000 centres on
# patches.

# The least rows in its search's sample, in all and for each cluster.
KMEANS_ROWS = 20_000
KMEANS_ROWS_A_CLUSTER = 100
# From this many clusters, rows are turned to their principal axes, if so many of those hold this
# share of the variance.
ROTATED_CLUSTERS = 64
LEADING_AXES, LEADING_SHARE = 16, 0.7
# Beyond this much work, seeds are drawn from fewer rows, though at least so many for each.
SEEDING_WORK, SEEDING_ROWS_A_CLUSTER = 1.6e9, 10
# On turned rows they are judged by this many axes.
SEEDING_AXES = 32
# Starts, below MANY_CLUSTERS; from there on breathing gains more than restarts do.
KMEANS_STARTS = 3
MANY_CLUSTERS = 10
# With fewer pairs of row and cluster than this, many starts cost no more than one.
CHEAP_KMEANS_PAIRS = 5000
CHEAP_KMEANS_STARTS = 12
# A breath adds and drops this many centres, or one for every CLUSTERS_A_BREATH.
BREATH_DEPTH = 5
CLUSTERS_A_BREATH = 12
# The breaths number this over n K d, within the range.
BREATHING_WORK, BREATH_RANGE = 1.6e11, (2, 20)
# The Lloyd steps of a breath. They stop once centres move by these shares of the variance.
BREATH_STEPS = 10
INHALE_TOLERANCE = 1e-2
# A breath that lowers the inertia by less than this share has failed.
BREATH_GAIN = 1e-3

# ---- Streams (`partial_fit`)

# The sample that is kept for fresh fits: enough rows to find a group of one in a thousand, or to
# estimate each of many components, within about 32 MB.
STREAM_ROWS, STREAM_ROWS_A_COMPONENT, STREAM_CELLS = 20_000, 200, 4_000_000
# The running score has changed if it moves by this many nats a row, beyond this many standard
# errors. A new group with 1% of the rows, ten deviations away, moves it further.
STREAM_CHANGE, STREAM_DEVIATIONS = 0.05, 4
# A component is dying if its share falls to this part of what it was, as after a level shift.
STREAM_DWINDLED = 0.25
# A fresh fit gains half a nat for each parameter by chance. It takes over if it gains a whole one,
# and this many besides, which covers the scatter of that gain in small models.
STREAM_CLEAR_GAIN = 10
