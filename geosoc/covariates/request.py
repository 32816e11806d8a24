"""The covariate options of ``build-stack``, and the sources that they stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from odc.geo.geobox import GeoBox

from geosoc.core import limits
from geosoc.core.errors import GeosocError, suggestion
from geosoc.covariates import providers
from geosoc.covariates.remote.plans import open_downloads
from geosoc.covariates.source import Source
from geosoc.covariates.user.classes import class_source, mask_source
from geosoc.covariates.user.files import Named, expand, unclaimed
from geosoc.covariates.user.overrides import Overrides
from geosoc.covariates.user.rasters import PixelSource, quantities
from geosoc.io.fill import StoredLayer
from geosoc.io.rasters.raster import is_placed
from geosoc.layer import Layer
from geosoc.options.covariates import CovariateOptions

if TYPE_CHECKING:
    from geosoc.covariates.user.points.source import PointSource

#: A source, and the layers to take from it.
Planned = tuple[Source, list[Layer]]


@dataclass(frozen=True)
class Request:
    """The sources that some options ask for. Each file is opened when it is first needed.

    ``read_points`` reads the tables of ``--points``, with code that lies above this package.
    """

    options: CovariateOptions
    read_points: Callable[[Sequence[Named], Overrides], list["PointSource"]] | None = None

    def __post_init__(self) -> None:
        providers.check_options(self.options)

    def files(self) -> set[Path]:
        """The user's files, which no output may replace."""
        given = (*self._user_files, self._tables)
        own = (path for found in given for named in found for path in named.paths)
        return {*self._provider_files, *own}

    def native_grids(self) -> list[GeoBox]:
        """The grids that the stack's may follow: the DEM's, or else every raster's."""
        grids = [
            grid
            for s in (*self._local.values(), *self._own)
            if (grid := s.native_grid()) is not None
        ]
        # While the CRS of a layer is still to be declared, the other layers give the grid.
        placed = list(filter(is_placed, grids))
        return grids[:1] if "dem" in self._local and is_placed(grids[0]) else placed or grids

    @cached_property
    def points(self) -> list["PointSource"]:
        """The sources of sensors' readings."""
        if not self._tables:
            return []
        assert self.read_points is not None
        return self.read_points(self._tables, self._overrides)

    def local_sources(self) -> list[Source]:
        """The sources of the user's files, masks included."""
        return [*self._local.values(), *self._own, *self.points, *self._masks]

    def stored_layers(self) -> list[StoredLayer]:
        """The user's DEM, bands, quantities and rasters of classes, as they are stored."""
        self.local_sources()
        return self._overrides.opened

    def check_names(self) -> None:
        """Refuse an option such as ``--scale`` if it names no layer."""
        self.local_sources()
        self._overrides.check_all_used()

    def plan(self, grid: GeoBox) -> list[Planned]:
        """Every source for ``grid``. The user's layer wins over a derived one of the same name."""
        users = (*self._own, *self.points, *self._masks)
        own = [(source, list(source.layers())) for source in users]
        taken = {layer.name for _, layers in own for layer in layers}
        local = self._local.values()
        self.check_names()
        self._overrides.record_answers()
        downloads = providers.plan_downloads(grid, self.options)
        sources = (*local, *open_downloads(downloads, cached=self.options.via == "open"))
        taken |= self._omitted([layer.name for source in sources for layer in source.layers()])
        derived = [
            (source, [layer for layer in source.layers() if layer.name not in taken])
            for source in sources
        ]
        planned = [(source, layers) for source, layers in derived + own if layers]
        _check_names([layer for _, layers in planned for layer in layers])
        return planned

    def _omitted(self, names: list[str]) -> set[str]:
        omitted = set()
        for pattern in " ".join(self.options.omit).replace(",", " ").split():
            if not (found := [n for n in names if fnmatchcase(n.casefold(), pattern.casefold())]):
                raise GeosocError(
                    f"`--omit` names '{pattern}', which is not a derived layer. "
                    + suggestion(pattern, names)
                )
            omitted.update(found)
        return omitted

    @cached_property
    def _overrides(self) -> Overrides:
        options = ("scale", "offset", "unit", "nodata", "layer_crs", "group", "legend")
        given = {k: getattr(self.options, k) for k in (*options, "directions", "max_distance")}
        kept = (name.strip() for text in self.options.keep_readings for name in text.split(","))
        where: dict[str, list[str]] = {}
        for name, _, condition in (text.partition(":") for text in self.options.readings_where):
            where.setdefault(name.strip(), []).append(condition)
        return Overrides(**given, keep_readings=dict.fromkeys(kept, True), readings_where=where)

    @cached_property
    def _tables(self) -> list[Named]:
        return expand(self.options.points, "`--points`")

    @cached_property
    def _local(self) -> dict[str, Source]:
        return providers.local_sources(self.options, self._overrides)

    @cached_property
    def _provider_files(self) -> set[Path]:
        """Files that an option other than --layer, --classes and --mask reads."""
        return providers.named_paths(self.options)

    @cached_property
    def _user_files(self) -> tuple[list[Named], list[Named], list[Named]]:
        """Quantities, classes and masks. A glob leaves alone what has a more particular use."""
        layers = expand(self.options.layer, "`--layer`")
        classes = expand(self.options.classes, "`--classes`")
        masks = expand(self.options.mask, "`--mask`")
        explicit = [*masks, *(n for n in layers + classes if not n.matched)]
        explicit += self._tables
        claimed = self._provider_files | {path for named in explicit for path in named.paths}
        classes = unclaimed(classes, claimed)
        claimed |= {path for named in classes for path in named.paths}
        # A dialog lists all the files of a folder, where a terminal would have a glob.
        of_classes = [(named.name, named.paths) for named in classes]
        layers = [named for named in layers if (named.name, named.paths) not in of_classes]
        return unclaimed(layers, claimed), classes, masks

    @cached_property
    def _own(self) -> list[Source]:
        layers, classes, _ = self._user_files
        return [
            *(
                PixelSource(tuple(bands))
                for named in layers
                for _, bands in groupby(quantities(named, self._overrides), lambda b: b[1].grid)
            ),
            *(class_source(named, self._overrides) for named in classes),
        ]

    @cached_property
    def _masks(self) -> list[Source]:
        return [mask_source(named, self._overrides) for named in self._user_files[2]]


def _check_names(layers: Sequence[Layer]) -> None:
    limits.check(
        len(layers), limits.LAYERS, "layers", "Keep only the layers that bear on the soil."
    )
    first: dict[str, Layer] = {}
    for layer in layers:
        if first.setdefault(layer.name, layer) is not layer:
            raise GeosocError(
                f"Two layers are named '{layer.name}', from {first[layer.name].source} and from "
                f"{layer.source}. Rename one, as in `--layer {layer.name}_2=FILE`."
            )
