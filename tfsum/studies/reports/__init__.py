"""The report on several runs: its tables, its figures and its page."""

PAGE = "report.html"
