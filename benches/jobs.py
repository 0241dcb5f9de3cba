"""The work of nightly jobs, on 5M events with JSON, lists of tags and dates as text.

A query whose rows would be many is summed up, so that printing them is not what is timed.
"""

from compare import Options, Query, Suite
from generated import generated_suite, query

STEPS = "['view', 'search', 'click', 'cart', 'checkout', 'purchase']"
COUNTRIES = "['US', 'IN', 'BR', 'DE', 'GB', 'FR', 'JP', 'MX', 'NG', 'ID', 'CA', 'PL']"
CURRENCIES = ["USD", "EUR", "INR", "BRL", "GBP", "JPY"]
START = "TIMESTAMP '2025-01-01'"
SECONDS = 90 * 86400


def events(rows: int) -> str:
    return f"""
    WITH drawn AS (
        SELECT i, skewed(i // 4000 * 700 + pick(i, 'visit', 700), 'user', {rows // 25}, 2) AS user_id,
            {START} + to_seconds(i * {SECONDS} // {rows} + pick(i, 'late', 600)) AS ts
        FROM range({rows}) numbers(i)
    )
    SELECT i AS event_id, user_id, one_of(i, 'kind', {STEPS}) AS kind, ts,
        strftime(ts, '%d/%m/%Y %H:%M:%S') AS logged_at, strftime(ts, '%Y-%m-%d') AS dt,
        '{{"app":{{"name":"shop","version":"4.' || pick(user_id, 'version', 30) || '"}},"page":"/item/'
            || skewed(i, 'item', 200000, 3) || '","device":{{"os":"'
            || one_of(user_id, 'os', ['android', 'ios', 'web', 'tv']) || '","screen":[' || (320 + pick(user_id, 'w', 900))
            || ',800]}},"trace":"' || left(md5(i::STRING), 16) || '","ms":' || skewed(i, 'ms', 9000, 3) || '}}' AS payload,
        'tag' || skewed(i, 1, 300, 3) || ',tag' || skewed(i, 2, 300, 2)
            || if(i % 2 = 0, ',topic' || pick(i, 3, 50), '') || if(i % 5 = 0, ',promo,new', '') AS tags,
        (skewed(i, 'amount', 50000, 3) / 100)::DECIMAL(9,2) AS amount, skewed(i, 'wait', 60000, 4)::INT AS wait_ms,
        one_of(user_id, 'currency', {CURRENCIES}) AS currency, pick(i // 3, 'ip', 4000000000) AS ip
    FROM drawn"""


def users(count: int, night: int) -> str:
    """A night's snapshot. From one night to the next, a few users come, go or change."""
    return f"""
    SELECT i AS user_id, 'user' || i || '@mail.example' AS email, '+1' || (2000000000 + 7 * i) AS phone,
        one_of(i, 'country', {COUNTRIES}) AS country,
        one_of(i, if(i % 50 = 0, {night}, 0), ['free', 'plus', 'team']) AS plan,
        ({START} + to_days(pick(i, 'joined', 60)::INT))::DATE AS joined
    FROM range({count}) numbers(i) WHERE pick(i, {night}, 200) > 0"""


def plans(count: int) -> str:
    """A slowly changing dimension: each user's plans over time, which follow each other."""
    return f"""
    SELECT user_id, plan, valid_from,
        lead(valid_from, 1, TIMESTAMP '2100-01-01') OVER (PARTITION BY user_id ORDER BY valid_from) AS valid_to
    FROM (
        SELECT i // 4 AS user_id, one_of(i, 'plan', ['free', 'plus', 'team']) AS plan,
            {START} + to_days((i % 4 * 20 + pick(i, 'since', 20))::INT) AS valid_from
        FROM range({4 * count}) numbers(i)
    )"""


def networks(count: int) -> str:
    width = 4_000_000_000 // count
    return f"""
    SELECT i * {width} AS first_ip, i * {width} + pick(i, 'size', {width}) AS last_ip,
        one_of(i, 'country', {COUNTRIES}) AS country
    FROM range({count}) numbers(i) ORDER BY hash(i)"""


def rates(count: int) -> str:
    """Each currency has `count` rates, each in force until the next."""
    step = SECONDS // count + 1
    return f"""
    SELECT currency, {START} + to_seconds(i * {step}) AS valid_from, {START} + to_seconds((i + 1) * {step}) AS valid_to,
        (0.5 + fraction(i, currency))::DECIMAL(8,4) AS rate
    FROM range({count}) numbers(i), unnest({CURRENCIES}) currencies(currency)"""


def follows(rows: int) -> str:
    """Most of those whom a user follows are near them, which makes triangles."""
    return f"""
    SELECT DISTINCT follower, follower + 1 + skewed(i, 'to', 2000, 3) AS followed
    FROM (SELECT i, pick(i, 'from', {rows // 10}) AS follower FROM range({rows}) numbers(i)) ORDER BY hash(follower, followed)"""


def signups(count: int, users: int) -> str:
    return f"""
    SELECT i AS signup_id, 'user' || pick(i, 'email', {3 * users}) || '@mail.example' AS email,
        '+1' || (2000000000 + 7 * pick(i, if(i % 2 = 0, 'email', 'phone'), {3 * users})) AS phone
    FROM range({count}) numbers(i)"""


def distinct_users(conditions: list[str]) -> str:
    counts = ", ".join(f"count(DISTINCT CASE WHEN {condition} THEN user_id END)" for condition in conditions)
    return f"SELECT dt, {counts} FROM events GROUP BY dt ORDER BY dt"


FUNNEL_STEPS = [f"kind = '{kind}'" for kind in ("view", "click", "cart", "purchase")]
SEGMENTS = [f"{step} AND currency = '{currency}'" for step in FUNNEL_STEPS for currency in CURRENCIES[:3]]

SESSIONS = """
WITH gaps AS (
    SELECT user_id, ts, event_id, {seconds} - lag({seconds}) OVER (PARTITION BY user_id ORDER BY ts, event_id) AS gap
    FROM events
), numbered AS (
    SELECT user_id, sum(CASE WHEN gap <= 1800 THEN 0 ELSE 1 END)
        OVER (PARTITION BY user_id ORDER BY ts, event_id ROWS UNBOUNDED PRECEDING) AS session
    FROM gaps
)
SELECT count(*), max(n) FROM (SELECT count(*) AS n FROM numbered GROUP BY user_id, session) sessions"""

FUNNEL = """
WITH firsts AS (
    SELECT min(CASE WHEN kind = 'view' THEN ts END) AS viewed, min(CASE WHEN kind = 'cart' THEN ts END) AS carted,
        min(CASE WHEN kind = 'purchase' THEN ts END) AS bought
    FROM events GROUP BY user_id, dt
)
SELECT count(viewed), sum(CASE WHEN carted > viewed THEN 1 ELSE 0 END),
    sum(CASE WHEN bought > carted AND carted > viewed THEN 1 ELSE 0 END) FROM firsts"""

RETENTION = """
SELECT joined, {days} AS age, count(DISTINCT e.user_id) FROM events e JOIN users u ON e.user_id = u.user_id
WHERE {days} BETWEEN 0 AND 7 GROUP BY joined, {days} ORDER BY joined, age"""

LATEST = """
SELECT kind, count(*), sum(amount), max(tags) FROM (
    SELECT *, row_number() OVER (PARTITION BY user_id ORDER BY ts DESC, event_id) AS place FROM events
) ranked WHERE place = 1 GROUP BY kind ORDER BY kind"""

MOVING_SUM = """
SELECT sum(recent) FROM (
    SELECT sum(amount) OVER (PARTITION BY user_id ORDER BY event_id ROWS BETWEEN 6 PRECEDING AND CURRENT ROW) AS recent
    FROM events
) moving"""

PLAN_AT_THE_TIME = """
SELECT plan, count(*), sum(amount) FROM events e
LEFT JOIN plans p ON e.user_id = p.user_id AND ts >= valid_from AND ts < valid_to GROUP BY plan ORDER BY plan"""

SNAPSHOT_DIFF = """
SELECT change, count(*) FROM (
    SELECT CASE WHEN a.user_id IS NULL THEN 'new' WHEN b.user_id IS NULL THEN 'gone'
        WHEN md5(concat_ws('|', a.email, a.country, a.plan)) <> md5(concat_ws('|', b.email, b.country, b.plan)) THEN 'changed'
        ELSE 'same' END AS change
    FROM users a FULL OUTER JOIN users_next b ON a.user_id = b.user_id
) changes GROUP BY change ORDER BY change"""

TRIANGLES = """
SELECT count(*) FROM follows a JOIN follows b ON a.followed = b.follower
JOIN follows c ON c.follower = a.follower AND c.followed = b.followed"""

TWO_HOPS = """
SELECT max(n) FROM (
    SELECT count(DISTINCT b.followed) AS n FROM follows a JOIN follows b ON a.followed = b.follower GROUP BY a.follower
) reach"""

ABOVE_OWN_MEAN = """
SELECT count(*) FROM events e WHERE amount > 2 * (SELECT avg(amount) FROM events own WHERE own.user_id = e.user_id)"""

NEVER_BOUGHT = """
SELECT count(*) FROM plans WHERE plan = 'team' AND user_id < 20000
AND (user_id, CAST(valid_from AS DATE)) NOT IN (SELECT user_id, joined FROM users WHERE user_id < 20000)"""

TWO_PATHS = "SELECT os, count(*), sum(ms) FROM (SELECT {os} AS os, CAST({ms} AS INT) AS ms FROM events) e GROUP BY os ORDER BY os"
BY_TAG = "SELECT tag, count(*) AS n, sum(amount) FROM {tagged} GROUP BY tag ORDER BY n DESC, tag LIMIT 20"
BY_HOUR = "SELECT {hour} AS hour, count(*) FROM events GROUP BY {hour} ORDER BY hour"
WAITS = "SELECT kind, currency, {0}(wait_ms, 0.5), {0}(wait_ms, 0.99) FROM events GROUP BY kind, currency ORDER BY 1, 2"
DAYS = "SELECT max(n), sum(n) FROM (SELECT {size} AS n FROM events GROUP BY user_id) days"
PATHS = "SELECT count(DISTINCT path) FROM (SELECT {path} AS path FROM events GROUP BY user_id, dt) paths"
ITEM = """regexp_extract(payload, '"page":"/item/([0-9]+)"', 1)"""
MONTHS = "SELECT {month} AS month, currency, sum(amount) FROM events GROUP BY {month}, currency ORDER BY 1, 2"


def either(name: str, template: str, **parts: tuple[str, str]) -> Query:
    """Each part of the template is given in Hive's words, and then in DuckDB's."""
    hive, duckdb = ({key: spellings[engine] for key, spellings in parts.items()} for engine in (0, 1))
    return query(name, template.format(**hive), template.format(**duckdb))


QUERIES = [
    either(
        "two-json-paths",
        TWO_PATHS,
        os=("get_json_object(payload, '$.device.os')", "json_extract_string(payload, '$.device.os')"),
        ms=("get_json_object(payload, '$.ms')", "json_extract_string(payload, '$.ms')"),
    ),
    either(
        "tags",
        BY_TAG,
        tagged=(
            "events LATERAL VIEW explode(split(tags, ',')) t AS tag",
            "(SELECT unnest(string_split(tags, ',')) AS tag, amount FROM events)",
        ),
    ),
    either(
        "parse-times",
        BY_HOUR,
        hour=(
            "unix_timestamp(logged_at, 'dd/MM/yyyy HH:mm:ss') DIV 3600",
            "epoch(strptime(logged_at, '%d/%m/%Y %H:%M:%S'))::BIGINT // 3600",
        ),
    ),
    either("format-times", MONTHS, month=("date_format(ts, 'yyyy-MM')", "strftime(ts, '%Y-%m')")),
    query(
        "regexp-items",
        f"SELECT {ITEM} AS item, count(*) AS n FROM events GROUP BY {ITEM} ORDER BY n DESC, item LIMIT 10",
    ),
    query("percentiles", WAITS.format("percentile"), WAITS.format("quantile_cont")),
    either("collect-set", DAYS, size=("size(collect_set(dt))", "len(list(DISTINCT dt))")),
    either(
        "collect-list",
        PATHS,
        path=("concat_ws('>', sort_array(collect_list(kind)))", "array_to_string(list_sort(list(kind)), '>')"),
    ),
    query("four-distincts", distinct_users(FUNNEL_STEPS)),
    query("twelve-distincts", distinct_users(SEGMENTS)),
    either("sessions", SESSIONS, seconds=("unix_timestamp(ts)", "epoch(ts)")),
    query("funnel", FUNNEL),
    either("retention", RETENTION, days=("datediff(dt, joined)", "(dt::DATE - joined)")),
    query("latest-per-user", LATEST),
    query("moving-sum", MOVING_SUM),
    query(
        "rollup",
        "SELECT dt, kind, currency, sum(amount) FROM events GROUP BY ROLLUP (dt, kind, currency) ORDER BY 1, 2, 3",
    ),
    query("plan-at-the-time", PLAN_AT_THE_TIME),
    query("snapshot-diff", SNAPSHOT_DIFF),
    query("snapshot-except", "SELECT count(*) FROM (SELECT * FROM users_next EXCEPT SELECT * FROM users) changed"),
    query("email-or-phone", "SELECT count(*) FROM signups s JOIN users u ON s.email = u.email OR s.phone = u.phone"),
    query("triangles", TRIANGLES),
    query("two-hops", TWO_HOPS),
    query("above-own-mean", ABOVE_OWN_MEAN),
    query("not-in-pairs", NEVER_BOUGHT),
]

# Joins on inequalities, which are quadratic without an index.
RANGE_QUERIES = [
    query(
        "ip-ranges",
        "SELECT country, count(*) FROM visits JOIN networks ON ip BETWEEN first_ip AND last_ip GROUP BY country ORDER BY country",
    ),
    query(
        "rate-in-force",
        """SELECT sum(amount * rate) FROM visits v
        JOIN rates r ON v.currency = r.currency AND ts >= valid_from AND ts < valid_to""",
    ),
    query(
        "band",
        "SELECT count(*) FROM visits a JOIN visits b ON b.ip BETWEEN a.ip - 20000 AND a.ip + 20000 AND a.user_id <> b.user_id",
    ),
    query(
        "correlated-count",
        "SELECT sum(earlier) FROM (SELECT (SELECT count(*) FROM networks WHERE first_ip < ip) AS earlier FROM visits) counted",
    ),
]


def suite(options: Options) -> Suite:
    rows = int(5_000_000 * options.scale)
    people = rows // 5
    tables = {
        "events": events(rows),
        "users": users(people, night=1),
        "users_next": users(people, night=2),
        "plans": plans(rows // 25),
        "follows": follows(rows // 5),
        "signups": signups(rows // 5000, people),
    }
    return generated_suite("jobs", tables, QUERIES, options)


def range_suite(options: Options) -> Suite:
    rows = int(100_000 * options.scale)
    tables = {
        "visits": f"SELECT user_id, ts, amount, currency, ip FROM ({events(rows)})",
        "networks": networks(rows // 2),
        "rates": rates(rows // 12),
    }
    return generated_suite("ranges", tables, RANGE_QUERIES, options)
