"""Layers as files that geosoc can read, holding just what the user sees in QGIS."""

from __future__ import annotations

import hashlib
import re
import shutil
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

from osgeo import gdal
from qgis import core

from .child import Failure
from .table import Option

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_UNCHECKED = core.QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks


def is_empty(value: Any) -> bool:
    """Whether a parameter was left blank."""
    if isinstance(value, core.QgsCoordinateReferenceSystem):
        return not value.isValid()
    return value is None or value == core.NULL or value == ""


def crs_text(crs: Any) -> str:
    """A CRS as geosoc reads it. A "USER:" code means something to this profile alone."""
    return crs.toWkt() if crs.authid().startswith("USER") else crs.authid() or crs.toWkt()


def evaluated(value: Any, context: Any) -> Any:
    """A value, or what the expression or the model's output that stands for it gives."""
    if isinstance(value, core.QgsProcessingOutputLayerDefinition):
        value = value.sink
    if isinstance(value, core.QgsProperty):
        return value.value(context.expressionContext())[0]
    return value


@dataclass(frozen=True)
class Inputs:
    """Turns the layers and paths of one option into texts. Copies go into ``folder``."""

    context: Any
    folder: Path
    option: Option
    selected_only: bool = False

    def texts(self, values: list[Any], columns: list[str]) -> list[str]:
        """A text for each value. Layers of polygons take ``columns`` in turn, or share the last."""
        endings = chain(columns, repeat(columns[-1] if columns else ""))
        texts = []
        for value in values:
            layer = self.layer(value)
            if isinstance(layer, core.QgsRasterLayer):
                texts.append(self._raster(layer))
                continue
            text = self._features(layer, value) if layer is not None else self._path(value)
            is_raster = columns and core.QgsRasterLayer.isValidRasterFileName(text)
            column = "" if is_raster else next(endings)
            texts.append(f"{text}:{column}" if column else text)
        return texts

    def as_saved(self, value: Any) -> tuple[str, str] | None:
        """The file and any sheet of a table that geosoc reads for itself, and QGIS does not."""
        layer = self.layer(value)
        if isinstance(value, core.QgsProcessingFeatureSourceDefinition):
            return None
        if layer is None:
            return str(value), ""
        if not isinstance(layer, core.QgsVectorLayer) or layer.isSpatial():
            return None
        path, sheet = stored_at(layer)
        if _is_unchanged(layer) and path.suffix.lower() in _WORKBOOKS:
            return str(path), sheet
        return (file, "") if (file := whole_file(layer)) else None

    def layer(self, value: Any, is_needed: bool = False) -> Any:
        """The layer that a value means. A path is opened only if needed: geosoc reads it better."""
        is_part = isinstance(value, core.QgsProcessingFeatureSourceDefinition)
        value = evaluated(value.source if is_part else value, self.context)
        if isinstance(value, core.QgsMapLayer):
            return value
        text = str(value)
        is_path = Path(text).suffix and not re.search(r"\||\w\w://", text)
        needs_qgis = is_needed or is_part or self.selected_only or not is_path
        if self.option.role not in ("table", "raster", "area"):
            return None
        return core.QgsProcessingUtils.mapLayerFromString(text, self.context, needs_qgis)

    def _path(self, value: Any) -> str:
        if isinstance(value, core.QgsProcessingFeatureSourceDefinition):
            raise Failure(f"QGIS cannot open the layer of “{self.option.label}”.")
        return str(value)

    def _raster(self, layer: Any) -> str:
        if layer.providerType() != "gdal":
            raise Failure(
                f"'{layer.name()}' in “{self.option.label}” is no raster file. Save it as one "
                "with Export > Save As."
            )
        provider, bands = layer.dataProvider(), range(1, layer.bandCount() + 1)
        has_own_nodata = any(
            provider.userNoDataValues(band)
            or (provider.sourceHasNoDataValue(band) and not provider.useSourceNoDataValue(band))
            for band in bands
        )
        if layer.crs() == provider.crs() and not has_own_nodata:
            return layer.source()
        with TemporaryDirectory() as drafts:
            draft = Path(drafts, f"{Path(layer.source()).stem}.vrt")
            gdal.Translate(str(draft), layer.source(), outputSRS=layer.crs().toWkt() or None)
            if has_own_nodata:
                _set_nodata(draft, layer)
            kept = self._kept(draft)
        # geosoc finds the labels of classes beside the file that it is given.
        for own, copied in zip(_legends_of(Path(layer.source())), _legends_of(Path(kept))):
            copied.unlink(missing_ok=True)
            if own.is_file():
                shutil.copy2(own, copied)
        return kept

    def _features(self, layer: Any, value: Any) -> str:
        if not isinstance(layer, core.QgsVectorLayer):
            raise Failure(f"'{layer.name()}' in “{self.option.label}” is no vector or raster.")
        if self.selected_only:
            value = core.QgsProcessingFeatureSourceDefinition(layer.id(), True)
        is_part = isinstance(value, core.QgsProcessingFeatureSourceDefinition)
        if not is_part and (file := whole_file(layer)):
            return file
        source = core.QgsProcessingUtils.variantToSource(value if is_part else layer, self.context)
        # A selection comes in another order each time, which would change a model's folds.
        found = source.getFeatures(core.QgsFeatureRequest(), _UNCHECKED)
        features = sorted(found, key=core.QgsFeature.id)
        if not features:
            raise Failure(
                f"'{layer.name()}' in “{self.option.label}” has no {'selected ' * is_part}features."
            )
        fields = _with_merged_texts(layer, source.fields(), features)
        name = re.sub(r"[^\w -]", "_", layer.name())[:60].strip() or "layer"
        with TemporaryDirectory() as drafts:
            # In a text file, geosoc finds a sheet's header even where a title stands above it.
            is_sheet = not layer.isSpatial() and stored_at(layer)[0].suffix.lower() in _WORKBOOKS
            draft = Path(drafts, f"{name}.{'csv' if is_sheet else 'gpkg'}")
            _write(draft, source, fields, features, self.context)
            return self._kept(draft)

    def _kept(self, draft: Path) -> str:
        """Keep a copy by its content: the same layer is then the same file, and a run resumes."""
        content = draft.read_bytes()
        path = self.folder / hashlib.sha256(content).hexdigest()[:12] / draft.name
        if not path.exists() or path.stat().st_size < len(content):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return str(path)


def _legends_of(raster: Path) -> tuple[Path, Path]:
    return raster.with_name(f"{raster.stem}_legend.csv"), raster.with_name(f"{raster.name}.vat.dbf")


def _set_nodata(vrt: Path, layer: Any) -> None:
    """Make a VRT lack the pixels that QGIS's tab Transparency declares as no data."""
    tree, provider = ElementTree.parse(vrt), layer.dataProvider()
    for number, band in enumerate(tree.findall("VRTRasterBand"), 1):
        ranges, own = provider.userNoDataValues(number), band.find("NoDataValue")
        if ranges[1:] or any(one.min() != one.max() for one in ranges):
            raise Failure(
                f"'{layer.name()}' has a range as no data. Save it with Export > Save As."
            )
        if own is not None and not provider.useSourceNoDataValue(number):
            band.remove(own)
        for value in (repr(one.min()) for one in ranges):
            if band.find("NoDataValue") is None:
                ElementTree.SubElement(band, "NoDataValue").text = value
            # A complex source leaves its own no data out, so those pixels take the band's value.
            for source in [*band.findall("SimpleSource"), *band.findall("ComplexSource")]:
                source.tag, found = "ComplexSource", source.find("NODATA")
                (ElementTree.SubElement(source, "NODATA") if found is None else found).text = value
    tree.write(vrt, encoding="utf-8")


def _with_merged_texts(layer: Any, fields: Any, features: list[Any]) -> Any:
    """The fields of a copy. A text file's column stays text if QGIS has merged some of its cells.

    QGIS reads the ids 1.1 and 1.10 as one number. The features get their cells back.
    """
    if layer.providerType() != "delimitedtext":
        return fields
    address = re.sub(r"&(detectTypes|field|subset)=[^&]*", "", layer.source())
    typed = core.QgsVectorLayer(f"{address}&detectTypes=no", "", "delimitedtext")
    cells, kept = {row.id(): row for row in typed.getFeatures()}, core.QgsFields()
    for at, field in enumerate(fields):
        own = typed.fields().indexOf(field.name())
        texts = [cells[row.id()][own] for row in features] if own >= 0 else []
        if len({*map(str, texts)}) > len({str(row[at]) for row in features}):
            field = typed.fields().at(own)
            for row, text in zip(features, texts):
                row[at] = text
        kept.append(field)
    return kept


def stored_at(layer: Any) -> tuple[Path, str]:
    """A layer's file, and its name in that file."""
    parts = core.QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return Path(parts.get("path") or ""), parts.get("layerName") or ""


def _is_unchanged(layer: Any) -> bool:
    """Whether a layer is a file's, with no filter, edit, join or other CRS."""
    provider = layer.dataProvider()
    if layer.subsetString() or layer.isModified() or layer.crs() != provider.crs():
        return False
    return layer.fields().names() == provider.fields().names() and stored_at(layer)[0].is_file()


def whole_file(layer: Any) -> str:
    """The layer's file, if that holds no more and no less than the layer."""
    path = stored_at(layer)[0]
    if not _is_unchanged(layer):
        return ""
    if layer.providerType() == "delimitedtext":
        return "" if layer.isSpatial() else str(path)
    # A layer that was opened by its name knows nothing of the file's others.
    ogr = core.QgsProviderRegistry.instance().providerMetadata("ogr")
    is_only = layer.providerType() == "ogr" and len(ogr.querySublayers(str(path))) == 1
    return str(path) if is_only else ""


def _write(path: Path, source: Any, fields: Any, features: list[Any], context: Any) -> None:
    options = core.QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = path.suffix[1:].upper()
    options.layerName, options.fileEncoding = "features", "UTF-8"
    if options.driverName == "GPKG":
        # A column named "fid" need not be unique.
        options.layerOptions = ["FID=geosoc_fid", "SPATIAL_INDEX=NO"]
    gdal.SetThreadLocalConfigOption("OGR_CURRENT_DATE", "2000-01-01T00:00:00.000Z")
    try:
        layout = fields, source.wkbType(), source.sourceCrs()
        writer = core.QgsVectorFileWriter.create(
            str(path), *layout, context.transformContext(), options
        )
        problem = "" if writer.addFeatures(features) else writer.errorMessage() or "no reason"
        del writer  # This closes the file.
    finally:
        gdal.SetThreadLocalConfigOption("OGR_CURRENT_DATE", None)
    if problem:
        raise Failure(f"QGIS cannot copy the layer '{path.stem}' for geosoc ({problem}).")
