"""The report's size, and how quickly Chromium opens and searches it, as a cohort grows.

The cohorts are the simulated ones of `table_cohorts`. It needs Chromium on the `PATH`.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from playwright.sync_api import Page, sync_playwright

import gpu_thyro
from benchmarks.table_cohorts import write_study

NODULES = (200, 20_000)
_ACTIONS = {
    "filter": "document.querySelector('[data-result]').click()",
    "search": "search.value = '0-0001'; search.dispatchEvent(new Event('input', {bubbles: true}))",
    "sort": "document.querySelector('#nodule-table th').click()",
}


def report_of(folder: Path, count: int) -> Path:
    return gpu_thyro.run(write_study(folder, count), folder / "out", ray="off").report


def seconds_for_each_step(page: Page, report: Path) -> dict[str, float]:
    """The CPU time of the page's own thread, layout included."""
    session, seconds, before = page.context.new_cdp_session(page), {}, 0.0
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.goto(report.as_uri())
    page.wait_for_selector("#nodule-table tbody")
    for step, action in {"open": "", **_ACTIONS}.items():
        page.evaluate(f"{action}; document.body.offsetHeight")
        metrics = session.send("Performance.getMetrics")["metrics"]
        spent = next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")
        seconds[step], before = spent - before, spent
    return seconds


def main() -> None:
    if not (chromium := shutil.which("chromium")):
        sys.exit("Chromium is not on the PATH.")
    rows = {}
    for count in NODULES:
        with tempfile.TemporaryDirectory() as folder:
            report = report_of(Path(folder), count)
            with sync_playwright() as playwright:
                flags = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
                page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
                seconds = seconds_for_each_step(page, report)
            rows[count] = {"MB": report.stat().st_size / 1e6, **seconds}
    table = pd.DataFrame(rows).T.rename_axis("nodules")
    table.loc["ratio"] = table.iloc[-1] / table.iloc[0]
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
