"""The steps that a project can have, in order, and which outputs each of them takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from geosoc.core.target import PROPERTIES

STACK, MODEL, MAP = "stack.zarr", "soc.geosoc", "soc.tif"
STOCK_MODEL, STOCK_MAP = "stock.geosoc", "stock.tif"
COMPARISON, SPECTRAL_MODEL, REPORT = "comparison", "spectra.geosoc", "report.html"
PLAN = "sites.gpkg"
#: What a section such as [properties.clay] starts with.
OTHER_PROPERTY = "properties."


@dataclass(frozen=True)
class Link:
    """One possible step. It runs if the project file has its section.

    Attributes
    ----------
    output
        Its output's name in the project's output folder.
    takes
        For a key that the section may leave out, the outputs that can fill it, best first.
    command
        The command that it runs. The default is named like the section.
    inherits
        Another section, which gives the keys that this one leaves out, except ``own``.
    own
        The keys that this step takes from no other step, such as a threshold in another unit.
    fixed
        Values that the step always has.
    defaults
        Values that it has unless its section gives others.
    follows
        Makes this a further step of a section: one that runs only if this output is made.
    reads
        The section that holds its keys, if that is not its own.
    purpose
        What the section is for, if its command's help does not say.
    """

    section: str
    output: str
    takes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    command: str = ""
    inherits: str = ""
    own: tuple[str, ...] = ()
    fixed: dict[str, list[str]] = field(default_factory=dict)
    defaults: dict[str, list[str]] = field(default_factory=dict)
    follows: str = ""
    reads: str = ""
    purpose: str = ""

    @property
    def runs(self) -> str:
        """The name of its command."""
        return self.command or self.section.replace(".", " ")


_ON_STACK = {"stack": (STACK,)}
_ON_MODEL = {"model": (MODEL,), **_ON_STACK}
_ON_MAP = {"map": (MAP,), **_ON_MODEL}
_LEARNER = ("model", "param", "select", "tune")
_SPECTRAL = ("model", "param", "bands", "tune")
_THRESHOLDS = ("below", "above")
_OF_STOCK = (
    "stock",
    "pedotransfer",
    "bulk-density",
    "coarse-fragments",
    "density-unit",
    "coarse-unit",
    "coarse-basis",
)
_OF_TARGET = (
    *("target", "property", "unit", "row-unit", "organic-matter", "zeros", "confirm", "transform"),
    *_OF_STOCK,
)
_EXPORT = Link(
    "export-fao", "fao", {"model": (STOCK_MODEL, MODEL), "map": (STOCK_MAP, MAP), **_ON_STACK}
)

CHAIN = (
    Link("build-stack", STACK),
    Link("export", "layers", _ON_STACK),
    Link("spectra.train", SPECTRAL_MODEL),
    Link("spectra.explain", "spectra_explained", {"model": (SPECTRAL_MODEL,)}),
    Link("spectra.predict", "scanned.csv", {"model": (SPECTRAL_MODEL,)}),
    Link("spectra.compare-sources", "spectra_sources", inherits="spectra.train", own=_SPECTRAL),
    Link("spectra.compare-bands", "spectra_bands", inherits="spectra.train", own=_SPECTRAL),
    Link("train", MODEL, _ON_STACK),
    Link("compare-models", COMPARISON, _ON_STACK, inherits="train", own=_LEARNER),
    Link("predict", "predictions.csv", _ON_MODEL),
    Link("predict-map", MAP, _ON_MODEL),
    Link("shap-map", "shap.tif", _ON_MODEL),
    Link("rainfall-map", "soc_rainfall.tif", {"model": (COMPARISON, MODEL), **_ON_STACK}),
    Link("compare-soilgrids", "soilgrids", _ON_MAP),
    Link("zonal", "zonal", _ON_MAP),
    Link(
        "stocks",
        STOCK_MODEL,
        _ON_STACK,
        "train",
        inherits="train",
        fixed={"stock": ["true"]},
        purpose="Model and map the carbon stock in t/ha. Needs bulk-density and a depth.",
    ),
    Link(
        "stocks",
        STOCK_MAP,
        {"model": (STOCK_MODEL,), **_ON_STACK},
        "predict-map",
        own=_THRESHOLDS,
        follows=STOCK_MODEL,
        reads="predict-map",
    ),
    Link(
        "zonal",
        "stock_zonal",
        {"model": (STOCK_MODEL,), "map": (STOCK_MAP,), **_ON_STACK},
        follows=STOCK_MAP,
    ),
    Link("plan-samples", PLAN, _ON_STACK),
    Link("estimate", "estimate"),
    Link("change", "change"),
    _EXPORT,
    Link("report", REPORT),
)

#: Each section's first step, whose command defines the section's keys.
SECTIONS = {link.section: link for link in CHAIN if not link.follows}
#: Keys that may stand above the first section, for every step that has them.
SHARED = ("stack", "seed", "workers", "scheduler", "chunk")
#: Keys that never change a result.
HOW_TO_RUN = ("workers", "scheduler", "chunk")


def chain_of(sections: Mapping[str, Mapping[str, list[str]]]) -> list[Link]:
    """The steps that a project can have: ``CHAIN``, and those of its other properties."""
    others = [
        name.removeprefix(OTHER_PROPERTY) for name in sections if name.startswith(OTHER_PROPERTY)
    ]
    exports = [_EXPORT]
    if "".join(sections.get(_EXPORT.section, {}).get("product", ())).casefold() == "gsnmap":
        exports = [replace(_EXPORT, takes=_ON_MAP)] + [
            Link(_EXPORT.section, f"fao_{name}", _on(name), follows=f"{name}.tif")
            for name in others
            if name in PROPERTIES
        ]
    chain: list[Link] = []
    for link in CHAIN:
        if link.output == STOCK_MODEL:  # A map of density can serve the stocks.
            chain += [step for name in others for step in property_links(name)]
        chain += exports if link is _EXPORT else [link]
    return chain


def property_links(name: str) -> tuple[Link, Link]:
    """The steps of [properties.NAME]: ``train`` as for the main target, and then its map."""
    section, model = OTHER_PROPERTY + name, f"{name}.geosoc"
    named = {"target": [name], "property": [name]}
    return (
        Link(section, model, _ON_STACK, "train", inherits="train", own=_OF_TARGET, defaults=named),
        Link(
            section,
            f"{name}.tif",
            _on(name),
            "predict-map",
            own=_THRESHOLDS,
            follows=model,
            reads="predict-map",
        ),
    )


def _on(name: str) -> dict[str, tuple[str, ...]]:
    return {"model": (f"{name}.geosoc",), "map": (f"{name}.tif",), **_ON_STACK}
