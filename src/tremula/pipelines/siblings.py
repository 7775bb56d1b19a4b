"""The commands under ``siblings``."""

from tremula.pipelines.questions import Question
from tremula.report import siblings as report
from tremula.tl.siblings.differences import difference_tables
from tremula.tl.siblings.models import penetrance_tables, power_tables
from tremula.tl.siblings.recognition import identity_tables
from tremula.tl.siblings.similarity import correlation_tables

TEST = Question("siblings test", difference_tables, report.snp_findings, report.snp_page)
IDENTITY = Question("siblings identity", identity_tables, report.identity_findings, report.identity_page)
CORRELATION = Question("siblings correlation", correlation_tables, report.correlation_findings, report.correlation_page)
POWER = Question("siblings power", power_tables, report.power_findings, report.power_page)
PENETRANCE = Question("siblings penetrance", penetrance_tables, report.penetrance_findings, report.penetrance_page)
