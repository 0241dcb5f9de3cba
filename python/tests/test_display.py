"""What a notebook and a prompt show."""

import xml.etree.ElementTree as ET

from jupyter_client.manager import run_kernel


def test_a_result_is_shown_without_being_used_up(skep):
    cursor = skep.execute("SELECT n, if(n = 0, '<b>\\033', NULL) AS `<i>` FROM range(30) r(n)")
    assert repr(cursor).splitlines()[:4] == [" n  <i>", "--  -------", " 0  <b>\\x1b", " 1  NULL"]
    html = cursor._repr_html_()
    assert "30 rows, 20 shown" in html
    assert "<b>" not in html and "<i>" not in html
    assert len(cursor.fetchall()) == 30
    assert repr(skep.execute("SELECT * FROM range(1000000000)")).endswith("(the first 20 rows)")
    assert skep.execute("EXPLAIN SELECT 1")._repr_html_().startswith("<pre>")


def test_a_plan_is_drawn_with_no_box_on_another(skep):
    sql = "SELECT a, count(*) FROM range(9) x(a) JOIN range(9) y(b) ON a = b JOIN range(5) z(c) ON c < b GROUP BY a"
    plan = skep.explain(sql, analyze=True)
    drawing = ET.fromstring(plan._repr_svg_())
    boxes = [[float(box.get(key)) for key in ("x", "y", "width", "height")] for box in drawing.findall(".//{*}rect")]
    assert len(boxes) == len(repr(plan).splitlines()) > 4
    for number, (x, y, width, height) in enumerate(boxes):
        for other in boxes[:number]:
            assert abs(x - other[0]) >= width or y >= other[1] + other[3] or other[1] >= y + height


def test_a_notebook_gets_a_bar_that_goes_and_then_a_table():
    cell = """
import time, skepdb
c = skepdb.connect().create_function("slow", lambda: time.sleep(1.5), [], "INT")
c.execute("SELECT slow() AS x FROM range(1)")
"""
    shown = []
    with run_kernel() as kernel:
        kernel.execute_interactive(cell, timeout=120, output_hook=lambda message: shown.append(message["content"]))
    pages = [content["data"]["text/html"] for content in shown if "data" in content]
    assert pages[0].startswith("<progress")
    assert pages[-2] == ""
    assert "<table>" in pages[-1]
