"""`examples/dbt`, with the stock adapter."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from serving import PASSWORD


def test_it_builds_again_and_again(server, tmp_path):
    project = shutil.copytree(Path(__file__).parents[2] / "examples/dbt", tmp_path / "dbt")
    environment = {**os.environ, "SKEP_PORT": str(server.port), "SKEP_PASSWORD": PASSWORD}

    def dbt(*arguments):
        command = [Path(sys.executable).with_name("dbt"), *arguments]
        done = subprocess.run(command, cwd=project, env=environment, check=False, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    dbt("build")
    dbt("build")
    assert server.shell("SELECT count(*) FROM shop.customer_history") == "4\n"

    # A customer changes plan, and a new day has an order.
    customers, orders = project / "seeds/customers.csv", project / "seeds/orders.csv"
    customers.write_text(customers.read_text().replace("4,Peru,basic", "4,Peru,plus"))
    orders.write_text(orders.read_text() + "7,4,2025-03-04,500,paid\n")
    dbt("build")
    history = "SELECT plan, dbt_valid_to IS NULL FROM shop.customer_history WHERE id = 4 ORDER BY 1"
    assert server.shell(history) == "basic\tfalse\nplus\ttrue\n"
    days = server.shell("SELECT sum(amount) FROM shop.daily_sales GROUP BY ds ORDER BY ds")
    assert days.split() == ["16.50", "37.25", "1.50", "5.00"]
    dbt("docs", "generate")
