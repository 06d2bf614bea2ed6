"""The made-up faults that generated tasks ask an agent to fix."""

from typing import NamedTuple


class Scenario(NamedTuple):
    subcategory: str
    skill: str
    module: str
    function: str
    symptom: str
    rule: str  # what the skill teaches
    wrong: str
    right: str
    failure: str


_TABLE = """
data-engineering | incremental-loads | loader | new_rows
the nightly load misses rows that arrive late
Reload a window behind the watermark and merge on the primary key
rows = source.after(watermark)
rows = source.after(watermark - LOOKBACK)
assert 9412 == 9437

payment | idempotent-charges | billing | charge
a retried request charges the card twice
Derive the idempotency key from the order, never from the attempt
key = uuid4().hex
key = f"order-{order.id}"
assert 2 == 1

debugging | leak-hunting | cache | remember
the worker's memory grows until it is killed
Compare two heap snapshots, then bound whatever only grows
entries = {}
entries = LRUCache(maxsize=4096)
assert 812.4 < 200

sql-databases | query-plans | reports | orders_on
the daily report scans the whole orders table
Keep the indexed column bare in the predicate, and check the plan
where = "date(created_at) = :day"
where = "created_at >= :day AND created_at < :next_day"
assert 'Index Scan' in 'Seq Scan on orders'

security | path-traversal | downloads | resolve
a crafted file name reads files outside the upload folder
Resolve the path first, then test that it lies under the root
allowed = str(path).startswith(str(root))
allowed = path.resolve().is_relative_to(root)
assert 200 == 403

machine-learning | leak-free-validation | train | split
validation accuracy is far above what production sees
Split by customer, so that no customer is on both sides
folds = KFold(5).split(rows)
folds = GroupKFold(5).split(rows, groups=rows.customer)
assert 0.31 < 0.05

backend | cursor-pagination | listing | next_page
clients see the same item on two pages
Page by a cursor over a unique sort key, not by an offset
query = query.offset(page * size)
query = query.where(Item.id > cursor)
assert 97 == 100

bioinformatics | genomic-intervals | regions | to_bed
every exported region is one base too short
BED starts are zero-based and its ends exclusive; GFF is one-based
start = feature.start
start = feature.start - 1
assert 149 == 150

cicd | build-caching | pipeline | cache_key
builds keep using old dependencies after an upgrade
Key the cache on the lock file's hash
key = f"deps-{branch}"
key = f"deps-{sha256(lock_file)}"
assert '2.1.0' == '2.4.1'

data-analysis | cohort-retention | cohorts | retention
retention for recent cohorts looks far too low
Leave out periods that a cohort has not yet lived through
table = table.fillna(0)
table = table.where(period_end <= today)
assert 0.18 == 0.42

documents | pdf-tables | extract | read_table
tables that span two pages lose their second half
Join fragments whose columns line up, and drop the repeated header
rows = pages[0].table()
rows = stitch(page.table() for page in pages)
assert 28 == 61

frontend | accessible-forms | forms | render_field
screen readers do not announce validation errors
Tie each error to its field with aria-describedby
attrs = {"class": "invalid"}
attrs = {"aria-invalid": "true", "aria-describedby": error_id}
assert 4 == 0

finance-investment | day-count | bonds | accrued_interest
accrued interest differs from the custodian's statement
Use the day count convention in the bond's terms
fraction = days / 365
fraction = bond.convention.year_fraction(start, end)
assert 1232.88 == 1250.0

smart-contracts | token-decimals | quotes | to_units
quotes for six-decimal tokens are off by a factor of a trillion
Read decimals from the token and stay in integers
units = amount * 10**18
units = amount * 10**token.decimals
assert 5000000000000000000 == 5000000

technical-docs | link-checking | anchors | slug
links to repeated headings all lead to the first one
Number repeated anchors the way the renderer does
anchor = slugify(title)
anchor = numbered(slugify(title), seen)
assert 'usage' == 'usage-1'

culinary-arts | bakers-percentages | recipes | hydration
scaled sourdough recipes come out too wet
Count the starter's flour and water in the totals
flour = recipe.flour
flour = recipe.flour + recipe.starter / 2
assert 0.83 == 0.75

monitoring | latency-histograms | alerts | fleet_p99
the latency alert stays quiet during outages
Merge the histograms first; percentiles cannot be averaged
p99 = mean(host.p99 for host in hosts)
p99 = merge(host.histogram for host in hosts).quantile(0.99)
assert 240 > 1000

testing | flaky-tests | sessions | is_expired
the suite fails whenever it runs around midnight
Pass the clock in, and compare times in UTC
now = datetime.now()
now = clock.now(UTC)
assert True is False
"""


def _scenario(block: str) -> Scenario:
    names, *lines = block.strip().splitlines()
    return Scenario(*names.split(" | "), *lines)


SCENARIOS = tuple(map(_scenario, _TABLE.split("\n\n")))
PROJECTS = ("alder", "basalt", "cobalt", "dune", "ember", "fjord", "garnet", "heron", "indigo")
