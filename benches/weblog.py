"""A web log: 10M wide rows in rough time order, with long, skewed URLs, titles and search phrases.

The queries have the shapes of ClickBench's: counts and distinct counts, top groups, text searches, the latest rows, and
the reports of one site. Each has a whole ORDER BY, so that a LIMIT keeps the same rows in both engines.
"""

from compare import Options, Suite
from generated import generated_suite, query

# A word is three syllables, and some words are far commoner than others.
WORDS = """
CREATE MACRO syllable(n) AS ['ka', 'ro', 'mi', 'ne', 'tus', 'val', 'do', 'shi', 'ler', 'an', 'po', 'gle'][1 + n % 12];
CREATE MACRO letters(n) AS ['ка', 'ро', 'ми', 'не', 'тус', 'вал', 'до', 'ши', 'лер', 'ан', 'по', 'ст'][1 + n % 12];
CREATE TABLE words AS SELECT
    list(syllable(n) || syllable(n // 12) || syllable(n // 144) ORDER BY hash(n)) AS latin,
    list(letters(n) || letters(n // 12) || letters(n // 144) ORDER BY hash(n)) AS cyrillic
    FROM range(1728) numbers(n);
SET VARIABLE latin = (SELECT latin FROM words);
SET VARIABLE cyrillic = (SELECT cyrillic FROM words);
CREATE MACRO word(seed, salt) AS one_of(seed, salt, getvariable('latin'));
CREATE MACRO other_word(seed, salt) AS one_of(seed, salt, getvariable('cyrillic'));
CREATE MACRO host(site) AS if(site % 3 = 0, 'www.', '') || word(site, 'host') || (site % 97) || '.example';
CREATE MACRO address(site, page) AS
    if(site % 4 = 0, 'https://', 'http://') || host(site) || '/' || word(page, 1) || '/' || word(page, 2) || '-' || page
    || if(page % 3 = 0, '', '?ref=' || word(page, 3) || '&session=' || md5(page::STRING))
    || if(page % 7 = 0, '&utm_source=' || word(page, 4) || '&utm_campaign=' || repeat(word(page, 5) || '%20', 8), '')
    || if(page % 4001 = 7, '&from=searchhub', '');
CREATE MACRO heading(page) AS
    other_word(page, 1) || ' ' || other_word(page, 2) || ' ' || word(page, 6) || ' ' || other_word(page, 3)
    || if(page % 5 = 0, '', ' - ' || other_word(page, 4) || ' ' || other_word(page, 5) || ', ' || (page % 2000))
    || if(page % 499 = 7, ' | Searchhub', '');
"""

# Columns that few queries read, but that make a row wide.
FILLERS = [
    f"skewed(visitor, 'trait{number}', {2 + 3 ** (number % 9)}, 3)::SMALLINT AS trait_{number}" for number in range(24)
]


def hits(rows: int) -> str:
    """A visit is about eight hits by one visitor on one site. Its hits lie among those of 2,000 other visits."""
    return f"""
    WITH visits AS (
        SELECT i, i // 16000 * 2000 + pick(i, 'visit', 2000) AS visit FROM range({rows}) numbers(i)
    ), visitors AS (
        SELECT *, skewed(visit, 'visitor', {rows // 3}, 2) AS visitor, skewed(visit, 'site', 5000, 5) AS site FROM visits
    ), pages AS (
        SELECT *, site + 5000 * skewed(i, 'page', {rows // 100} // (1 + site // 20) + 5, 4) AS page,
            skewed(visit, 'from', {rows // 4}, 4) AS source, skewed(i, 'phrase', {rows // 8}, 3) AS phrase,
            TIMESTAMP '2025-07-01' + to_seconds(i * 2592000 // {rows} + pick(i, 'late', 900)) AS event_time
        FROM visitors
    )
    SELECT scatter(i, 'hit') AS hit_id, event_time, event_time::DATE AS event_date, site::INT AS site_id,
        scatter(visitor, 'user') AS user_id, pick(visitor, 'ip', 2147483647)::INT AS client_ip,
        skewed(visitor, 'region', 4000, 5)::INT AS region_id,
        address(site, page) AS url, heading(page) AS title,
        if(visit % 5 = 0, '', address(source % 9000, source)) AS referer,
        scatter(page, 'url') AS url_hash, scatter(source, 'referer') AS referer_hash,
        if(pick(i, 'searched', 8) = 0, other_word(phrase, 7) || ' ' || other_word(phrase, 8)
            || if(phrase % 2 = 0, '', ' ' || word(phrase, 9) || ' ' || other_word(phrase, 10)), '') AS search_phrase,
        skewed(visit, 'engine', 60, 8)::SMALLINT AS search_engine,
        if(pick(visit, 'paid', 150) = 0, 1 + skewed(visit, 'network', 18, 2), 0)::SMALLINT AS ad_network,
        (skewed(visit, 'source', 10, 2) - 1)::SMALLINT AS traffic_source,
        if(visitor % 17 = 0, 1 + skewed(visitor, 'maker', 40, 3), 0)::SMALLINT AS phone_maker,
        if(visitor % 17 = 0, word(skewed(visitor, 'model', 150, 3), 'model'), '') AS phone_model,
        one_of(visitor, 'screen', [1920, 1366, 1280, 1536, 1440, 1024, 390, 2560])::SMALLINT AS screen_width,
        (300 + skewed(visitor, 'width', 1600, 2))::SMALLINT AS window_width,
        (200 + skewed(visitor, 'height', 900, 2))::SMALLINT AS window_height,
        (pick(i, 'refresh', 15) = 0)::SMALLINT AS is_refresh, (pick(i, 'link', 40) = 0)::SMALLINT AS is_link,
        (pick(i, 'download', 300) = 0)::SMALLINT AS is_download, skewed(i, 'load', 30000, 6)::INT AS load_ms,
        one_of(visitor, 'language', ['en', 'ru', 'de', 'tr', 'uk', 'es', 'zh']) AS browser_language,
        'Mozilla/5.0 (' || word(visitor % 300, 'system') || ') Engine/' || (visitor % 40) AS user_agent,
        {", ".join(FILLERS)}
    FROM pages"""


def top(keys: str, measures: str = "count(*) AS n", where: str = "true", limit: str = "10") -> str:
    """The groups with the greatest `n`."""
    return f"SELECT {keys}, {measures} FROM hits WHERE {where} GROUP BY {keys} ORDER BY n DESC, {keys} LIMIT {limit}"


SEARCHED = "search_phrase <> ''"
USERS = "count(DISTINCT user_id) AS n"
TRAFFIC = "count(*) AS n, sum(is_refresh), avg(screen_width)"
ONE_SITE = "site_id = 1 AND event_date BETWEEN '2025-07-01' AND '2025-07-31' AND is_refresh = 0"
LONG_URLS = """SELECT site_id, avg(length(url)) AS mean, count(*) FROM hits WHERE url <> ''
    GROUP BY site_id HAVING count(*) > 1000 ORDER BY mean DESC, site_id LIMIT 25"""
REFERRING_HOSTS = """SELECT host, avg(length(referer)) AS mean, count(*), min(referer) FROM (
    SELECT regexp_extract(referer, '^https?://(?:www[.])?([^/]+)/.*$', 1) AS host, referer FROM hits WHERE referer <> ''
    ) referrals GROUP BY host HAVING count(*) > 1000 ORDER BY mean DESC, host LIMIT 25"""
ENTRIES = f"""SELECT traffic_source, search_engine, source, url, count(*) AS n FROM (
    SELECT *, CASE WHEN search_engine = 0 AND ad_network = 0 THEN referer ELSE '' END AS source FROM hits WHERE {ONE_SITE}
    ) entries GROUP BY traffic_source, search_engine, source, url ORDER BY n DESC, 1, 2, 3, 4 LIMIT 10 OFFSET 1000"""
MINUTES = """SELECT {minute} AS minute, count(*) FROM hits
    WHERE site_id = 1 AND event_date BETWEEN '2025-07-14' AND '2025-07-15' AND is_refresh = 0
    GROUP BY {minute} ORDER BY minute LIMIT 10 OFFSET 100"""

QUERIES = [
    query("filtered-count", "SELECT count(*) FROM hits WHERE ad_network <> 0"),
    query("sum-and-mean", "SELECT sum(ad_network), count(*), avg(screen_width), avg(user_id) FROM hits"),
    query("users", "SELECT count(DISTINCT user_id) FROM hits"),
    query("phrases", "SELECT count(DISTINCT search_phrase) FROM hits"),
    query("networks", top("ad_network", where="ad_network <> 0")),
    query("users-by-region", top("region_id", USERS)),
    query(
        "region-report", top("region_id", "sum(ad_network), count(*) AS n, avg(screen_width), count(DISTINCT user_id)")
    ),
    query("users-by-phone", top("phone_maker, phone_model", USERS, "phone_model <> ''")),
    query("top-phrases", top("search_phrase", where=SEARCHED)),
    query("users-by-phrase", top("search_phrase", USERS, SEARCHED)),
    query("engine-and-phrase", top("search_engine, search_phrase", where=SEARCHED)),
    query("top-users", top("user_id")),
    query("user-and-phrase", top("user_id, search_phrase")),
    query("user-minute-phrase", top("user_id, minute(event_time), search_phrase")),
    query("one-hit", "SELECT hit_id, url FROM hits WHERE client_ip = 1234567 OR user_id = 1234567"),
    query("like", "SELECT count(*) FROM hits WHERE url LIKE '%searchhub%'"),
    query("like-by-phrase", top("search_phrase", "min(url), count(*) AS n", f"url LIKE '%searchhub%' AND {SEARCHED}")),
    query(
        "like-title",
        top(
            "search_phrase",
            "min(url), min(title), count(*) AS n, count(DISTINCT user_id)",
            f"title LIKE '%Searchhub%' AND url NOT LIKE '%searchhub%' AND {SEARCHED}",
        ),
    ),
    query("latest-rows", "SELECT * FROM hits ORDER BY event_time DESC, hit_id LIMIT 10"),
    query("first-like-rows", "SELECT * FROM hits WHERE url LIKE '%searchhub%' ORDER BY event_time, hit_id LIMIT 10"),
    query("slowest-rows", "SELECT * FROM hits ORDER BY load_ms DESC, hit_id LIMIT 10"),
    query(
        "first-phrases", f"SELECT search_phrase FROM hits WHERE {SEARCHED} ORDER BY event_time, search_phrase LIMIT 10"
    ),
    query("least-phrases", f"SELECT search_phrase FROM hits WHERE {SEARCHED} ORDER BY search_phrase LIMIT 10"),
    query("long-urls", LONG_URLS),
    query("referring-hosts", REFERRING_HOSTS),
    query("twelve-sums", f"SELECT {', '.join(f'sum(screen_width + {more})' for more in range(12))} FROM hits"),
    query("engine-and-ip", top("search_engine, client_ip", TRAFFIC, SEARCHED)),
    query("hit-and-ip", top("hit_id, client_ip", TRAFFIC)),
    query("top-urls", top("url")),
    query("near-ips", top("client_ip, client_ip - 1, client_ip - 2")),
    query("site-urls", top("url", where=ONE_SITE)),
    query("site-titles", top("title", where=ONE_SITE)),
    query("site-links", top("url", where=f"{ONE_SITE} AND is_link <> 0 AND is_download = 0", limit="10 OFFSET 100")),
    query("site-entries", ENTRIES),
    query("site-pages-by-day", top("url_hash, event_date", where=f"{ONE_SITE} AND traffic_source IN (-1, 6)")),
    query("site-windows", top("window_width, window_height", where=ONE_SITE, limit="10 OFFSET 1000")),
    query(
        "site-minutes",
        MINUTES.format(minute="floor_minute(event_time)"),
        MINUTES.format(minute="date_trunc('minute', event_time)"),
    ),
]


def suite(options: Options) -> Suite:
    return generated_suite("weblog", {"hits": hits(int(10_000_000 * options.scale))}, QUERIES, options, WORDS)
