"""Writing reports, and reading them back."""

import html
import json
import re

from bellmix.data.validation import InputRules
from bellmix.report import write_report


def report(folder, fit, X, sample_weight=None, **options):
    options = {"title": "rows.csv", "command": "bellmix fit rows.csv"} | options
    write_report(folder / "report.html", fit, InputRules().rows(X, sample_weight), **options)
    return (folder / "report.html").read_text(encoding="utf-8")


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def replay_data(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
