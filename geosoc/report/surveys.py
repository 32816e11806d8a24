"""The sections on planned sites, on estimates from a random sample, and on change."""

import pandas as pd

from geosoc.monitoring.result import shown_campaigns, shown_table
from geosoc.report.document import Block, DataTable, Paragraph, Section, number, saved
from geosoc.report.stored import StoredPlan, StoredSurvey, result_file

_MOST_UNFOLDED = 25
#: Each command's title, and the column of its estimates.
_KINDS = {"estimate": ("Estimate from the sample", "mean"), "change": ("Change", "change")}


def plan(result: StoredPlan) -> Section:
    """The sites of ``plan-samples``."""
    blocks: list[Block] = [Paragraph(" ".join(result.statements))]
    blocks += saved(result.manifest.output.with_suffix(".png"), "The planned sites and spares.")
    if len(result.strata) > 1:
        rows = [
            [k.stratum, number(k.area_ha, 4), str(k.sites), str(k.spares)] for k in result.strata
        ]
        header = ["Stratum", "Area (ha)", "Sites", "Spares"]
        blocks.append(DataTable("The strata.", header, rows, folded=len(rows) > _MOST_UNFOLDED))
    return Section("Planned sites", blocks)


def result(found: StoredSurvey) -> Section:
    """The figures of ``estimate`` or of ``change``."""
    title, column = _KINDS[found.kind]
    table = pd.DataFrame([found.region, *found.zones])
    header, *rows = shown_table(table, column, found.target)
    label, json_file = found.heading or found.target.label, result_file(found.manifest)
    caption = f"{label}, for the whole region{' and each stratum' * bool(found.zones)}"
    blocks: list[Block] = [
        Paragraph(found.statements[0]),
        DataTable(f"{caption}.", header, rows, folded=len(rows) > _MOST_UNFOLDED),
    ]
    if found.campaigns:
        header, *rows = shown_campaigns(pd.DataFrame(found.campaigns), found.target)
        title, caption = f"{title} from {rows[0][0]} to {rows[-1][0]}", f"{label}, in each campaign"
        blocks.append(DataTable(f"{caption}, with 90 % intervals.", header, rows))
    blocks += map(Paragraph, found.statements[1:])
    if found.zones or found.campaigns:
        blocks += saved(json_file.with_suffix(".png"), f"{caption}, with 90 % intervals.")
    return Section(title, blocks)
