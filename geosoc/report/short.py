"""The short report: the answer on its first page, and then only what a decision needs.

It is for a reader who did not run geosoc, so it names no option, row or file.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from geosoc.models import Model
from geosoc.present.document import Block, Bullets, DataTable, Paragraph, Section, warnings
from geosoc.present.drawn import Place
from geosoc.present.maps import CLOSED, PROBABILITIES
from geosoc.present.numbers import percent, series
from geosoc.present.references import references
from geosoc.report import methods, spectral
from geosoc.report.findings import Findings, ModelOutputs
from geosoc.report.first_page import FirstPage, first_page
from geosoc.report.limits import limits, moving
from geosoc.report.maps import answer_map, depth_of, panel_of
from geosoc.report.opening import verdict_on
from geosoc.report.outline import layers_used
from geosoc.report.overview import model_names, models_table, titled_by_model
from geosoc.report.results import manifest_of
from geosoc.tiles.engine import companion

#: The most sections of one kind, and maps in a panel.
_MOST_SECTIONS, _MOST_MAPS = 4, 6
#: The title and the meaning of each map of uncertainty.
_UNCERTAINTY = {
    "p05": (
        "Lower bound",
        "In about one place in twenty, the true value is below the lower bound.",
    ),
    "p95": ("Upper bound", "In about one place in twenty, it is above the upper bound."),
    "applicability": (
        "Land like the samples",
        "On land that is unlike the samples, the map's error is unknown.",
    ),
}


def short_report(found: Findings, own: Sequence[Section], credit: Sequence[str]) -> list[Section]:
    """The opening, which shows no title, the user's ``own`` sections, and the rest."""
    first, layers = first_page(found), layers_used(found)
    surveys, in_common = _apart_from_common(_briefs(found, Place.SURVEYS, first))
    sections = [
        Section("", [*first.blocks, *methods.restricted(layers)]),
        *own,
        *_briefs(found, Place.ZONES, first),
        *_uncertainty(found, first),
        *_probabilities(found),
        *_briefs(found, Place.EXPECTED_AREAS, first),
        *_briefs(found, Place.SCENARIOS, first),
        *_other_models(found, first),
        *_briefs(found, Place.TEXTURE, first),
        *surveys,
        *limits(first.caveats),
        *_methods(found, in_common),
        *methods.credits(layers, credit, name_layers=False),
    ]
    return [*sections, *references(sections)]


def _briefs(found: Findings, place: Place, first: FirstPage) -> list[Section]:
    """The sections of the results at a place. Those that go with the first page come first."""
    names, ranked = model_names(found.described, with_files=False), []
    for group in found.groups:
        model = group if isinstance(group, ModelOutputs) else None
        is_other = bool(model and not (first.model and model.file == first.model.file))
        for result in group.at(place):
            title, blocks = result.title, result.brief()
            if result is first.result:
                blocks = [b for b in blocks if getattr(b, "text", "") != result.lead.answer]
                if (shown := result.lead.lead_picture) and not first.model:
                    blocks = [b for b in blocks if getattr(b, "caption", "") != shown.caption]
            elif picture := answer_map(result.lead, found):
                blocks = [*blocks[:1], picture, *blocks[1:]]
            if model and is_other and blocks and place is not Place.SURVEYS:
                title = titled_by_model(result, model, names[model])
                blocks = [*blocks, _verdicts(found, model)]
            if place is Place.SURVEYS and result is not first.result:
                blocks = [*blocks, *warnings(moving(manifest_of(result).caveats))]
            if blocks:
                ranked.append((result is not first.result, is_other, Section(title, blocks)))
    sections = [section for *_, section in sorted(ranked, key=lambda one: one[:2])]
    if more := sections[_MOST_SECTIONS:]:
        last, titles = sections[_MOST_SECTIONS - 1], "; ".join(section.title for section in more)
        remark = Paragraph(f"The annex also has: {titles}.", "aside")
        sections[_MOST_SECTIONS - 1 :] = [replace(last, blocks=[*last.blocks, remark])]
    return sections


def _verdicts(found: Findings, outputs: ModelOutputs[Model]) -> Paragraph:
    """How far to trust a model file that the first page does not judge."""
    depths = found.depths_of(outputs)
    if len(depths) == 1:
        text = f"The verdict on this model is its own. {verdict_on(outputs).headline}"
    else:
        text = "These depths have their own models, each with its verdict in the table of models."
    is_poor = any(not one.model.validation.has_skill for one in depths)
    return Paragraph(text, "warning" if is_poor else "aside")


def _apart_from_common(sections: Sequence[Section]) -> tuple[list[Section], list[Block]]:
    """The sections without the tables and statements that all of them have, and those."""
    if len(sections) < 2:
        return list(sections), []

    def parts(section: Section) -> list[DataTable | str]:
        lists = (block.items for block in section.blocks if isinstance(block, Bullets))
        return [*chain(*lists), *(b for b in section.blocks if isinstance(b, DataTable))]

    common = [part for part in parts(sections[0]) if all(part in parts(s) for s in sections)]

    def own(blocks: Sequence[Block]) -> Iterator[Block]:
        for block in blocks:
            if not isinstance(block, Bullets):
                yield from [] if block in common else [block]
            elif items := [item for item in block.items if item not in common]:
                yield replace(block, items=items)

    statements = [part for part in common if isinstance(part, str)]
    shared: list[Block] = [Bullets(statements)] if statements else []
    shared += (part for part in common if isinstance(part, DataTable))
    return [replace(section, blocks=[*own(section.blocks)]) for section in sections], shared


def _uncertainty(found: Findings, first: FirstPage) -> list[Section]:
    """The bounds and the area of applicability of the map on the first page."""
    info = first.model and first.model.final_map
    by_path = {one.path: one for one in found.all_maps}
    beside = {kind: info and by_path.get(companion(info.path, kind)) for kind in _UNCERTAINTY}
    if not (maps := {kind: one for kind, one in beside.items() if one}):
        return []
    titles, meanings = zip(*(_UNCERTAINTY[kind] for kind in maps), strict=True)
    picture = panel_of([*maps.values()], titles, found)
    return [Section("Where the map is uncertain", [replace(picture, caption=" ".join(meanings))])]


def _probabilities(found: Findings) -> list[Section]:
    maps = [info for info in found.all_maps if info.kind in PROBABILITIES]
    if not maps:
        return []
    shown = maps[:_MOST_MAPS]
    are_alike = len({info.quantity for info in shown}) == 1
    titles = [(are_alike and depth_of(info)) or info.label for info in shown]
    means = series(f"{percent(info.mean)} ({at})" for info, at in zip(shown, titles, strict=True))
    text = (
        "A map of probability gives the chance that a new sample at each place would lie past a "
        f"threshold. On average it is {means}."
    )
    return [Section("Probabilities", [panel_of(shown, titles, found), Paragraph(text)])]


def _other_models(found: Findings, first: FirstPage) -> list[Section]:
    """One table of all models, and a map of each further property and depth that fits."""
    if all(one is first.model for one in found.described):
        return []
    names = model_names(found.described, with_files=False)
    others = [one for one in found.mapping if one is not first.model and one.map()]
    # Each property is shown once before any is shown at a second depth.
    ranks = [sum(k.file == one.file for k in others[:at]) for at, one in enumerate(others)]
    chosen = sorted(sorted(range(len(others)), key=ranks.__getitem__)[:_MOST_MAPS])
    blocks: list[Block] = [models_table(found.described, names)]
    if maps := {others[at]: info for at in chosen if (info := others[at].final_map)}:
        titles = [info.label if info.kind == CLOSED else names[one] for one, info in maps.items()]
        blocks.append(panel_of([*maps.values()], titles, found))
    return [Section("Other properties and depths" if others else "The models", blocks)]


def _methods(found: Findings, of_surveys: Sequence[Block]) -> list[Section]:
    """The lead model's methods in full, and what the surveys have in common."""
    blocks: list[Block] = []
    if lead := found.lead:
        blocks.append(
            methods.paragraph(lead)
            if lead in found.mapping
            else spectral.spectral_paragraph(found.spectral[0].model)
        )
    others = (one.model.target.property.label for one in found.described if one is not lead)
    if labels := series(dict.fromkeys(others)):
        blocks.append(Paragraph(f"The annex gives the methods of the other models, for {labels}."))
    return [Section("Methods", [*blocks, *of_surveys])] if blocks or of_surveys else []
