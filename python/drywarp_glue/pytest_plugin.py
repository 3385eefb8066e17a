"""Under `drywarp check`, fails the test during which a finding occurs."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from . import native


@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[untyped-decorator]
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    report = (yield).get_result()
    findings = native.new_findings().decode(errors="replace").rstrip()
    if not findings:
        return
    if report.failed or hasattr(report, "wasxfail"):
        report.sections.append(("drywarp check", findings))
    else:
        report.outcome, report.longrepr = "failed", findings
