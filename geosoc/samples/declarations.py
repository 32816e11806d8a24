"""The words of headers and labels that count as declarations, where values cannot tell.

A doubt rests on values wherever it can. The English lists here are closed: a header that they lack
leads to a question, and not to a wrong result, so no language needs to be added to them. Only the
last few lists are of things that values may not show at all, and those have other languages too.
"""

import re

from geosoc.core import units
from geosoc.core.target import named_by


def _words(pattern: str) -> re.Pattern[str]:
    """Finds any of the words in a text. Digits and underscores part words, as spaces do."""
    return re.compile(rf"(?i)(?<![^\W\d_])(?:{pattern})(?![^\W\d_])")


STONES = _words(
    r"(stones?|stoniness|gravel|rocks?|coarse|(coarse.?|rock.?)?frag(ment)?s?|crf|cfvo|cf"
    r"|(pebble|cobble|boulder|channer|flagstone)s?)(vol)?(?!.?(sand|silt))"
)
#: The classes of size into which stones are divided, in the larger languages.
STONE_SIZES = _words(
    r"(gravel|pebble|cobble|stone|boulder|channer|flagstone|gravier|pierre|bloc|grava|piedra|bloque"
    r"|guijarro|cascalho|pedra|calhau|ciottoli|ghiaia|kies|grus|steine|bl[oö]e?cke|cailloux|grind)s?"
)
#: Stones that are not in the sample, or a column that gives no share of them.
NOT_IN_THE_SOIL = _words(r"surface|surf|cover|outcrops?|density|depth|size|diameter|count|class")
FINE_EARTH = re.compile(r"(?i)fine.?earth(?!.*(stock|mass))")
BY_WEIGHT = _words(r"w/?w|m/m|wt|w|weight|mass|grav|gravimetric|(da|[mk])?g/(100)?k?g|wpg2")
BY_VOLUME = _words(r"v/?v|vol\w*|crfvol|cfvo|[cd]?m[3³]/(100)?[cd]?m[3³]")
#: What may stand beside a name of stones, and says nothing of their basis.
OF_A_SHARE = _words(r"per.?(cent|mille?)|percentage|pct|fraction|content|share|total|soil|of|in|mm")
#: What may stand beside a unit and changes nothing: the dry fine earth, the element, the method.
IDLE = _words(
    r"(oven.?)?dr(y|ied)( matter)?|[do]\.?[mwb]|od|ts|tm|ms|ds|basis|fine.?earth|< ?2 ?mm|soil|bulk"
    r"|w/w|m/m|g/(ml|k?g)|kg/l|wt?|weight|mass|by|of|in|on|per|to|at|depth|metric|us|short|fraction"
    r"|(total )?org(anic)?|carbon|[st]?oc|c|corg|s?om|matter|t?n|density|bd|stock|mean|average"
    r"|measured|lab|walkley|black|wb|dumas|kjeldahl|combustion|leco|loi|iso|core|ring|method"
    r"|0[-–](2|\d{3,4}) ?mm|(without|excl\w*\W*) (stones|gravel)|stone.?free"
)
#: What describes a site, and so is neither its stones nor the depth or method of its sample.
OF_THE_SITE = _words(
    r"elev(ation)?|altitude|dem|slope|aspect|twi|ndvi|evi|temp(erature)?|rain(fall)?|weather|season"
    r"|(land.?)?(use|cover)|vegetation|crop|yield|management|tillage|plough|plow|root(s|ing)?"
    r"|(ground)?water|drainage|litter|soil.?type|texture|geology|lim(e|ing)|flood\w*"
)
_MEASURED = _words(
    r"sand|silt|clay|carbon\w*|caco|moisture|saturation|matter|depth|thickness|length|age"
    r"|area|accuracy|sd|error|fold|id|stratum|sampler|surveyor|campaign"
)
_SYMBOLS = ("c", "n", "p", "k", "ca", "mg", "na", "ec")
MIDDLE = re.compile(r"(?i)mid|cent(re|er)|mean")
#: The symbols of horizons in FAO's Guidelines for Soil Description, such as Ap, Bt, 2C and R.
TOPSOIL = re.compile(r"\d?A[a-z]{0,3}\d?|(?i:top(-?soil)?|surface|shallow|upper)")
SUBSOIL = re.compile(r"\d?[BC][a-zBC]{0,3}\d?|(?i:sub(-?soil|-?surface)?|deep|lower)")
ROCK = re.compile(r"((\d|I{1,3})?R\d?|(?i:(bed ?)?rock))( ?[(:,-].*| [^\W\d]+)?")
FIRST_ROUND = re.compile(r"(?i)base.?line|before|pre|initial|original|t0")
LATER_ROUND = re.compile(
    r"(?i)re.?(survey|sampl|visit|measur)\w*|follow.?up|after|post|final|t[1-9]\d?"
)
METHOD = re.compile(r"(?i)(?<![a-z])lab|method|analy[sz]|walkley|combust|ignition|dumas")

# Values may not show what follows.
CARBON = re.compile(
    r"(?i)^predicted$|carbon|orc|corg|orgc|(?<![a-z])([st]?occ?|c)(.?stock)?(?![a-z])"
)
ORGANIC_MATTER = re.compile(
    r"(?i)(?<![^\W\d_])(s?om|mos?|loi|h[uú]m+us\w*|гумус\w*|pr[oó]chnic\w*|mull\w*|gl[uü]e?hverlust"
    r"|(org\w*\W*_?(mat|sub|stof|madde|hmot)|(mat|sost|bahan)\w*\W*_?org)\w*|loss.on.ignition)"
    r"(?![^\W\d_])|有机质|有機[質物]|腐植|유기물"
)
#: The depth of a core's soil has much the same values as its percentage of clay.
SOIL_DEPTH = re.compile(
    r"(?i)depth|thick|length|bedrock|refusal|solum|profo?u?nd|(?<![a-z])prof(?![a-z])|[eé]paiss"
    r"|e?spess?[ou]r|tiefe|gr[uü]e?ndig|m[aä]e?chtig|diepte|djup|dybde|g[lł][eę]bok|hloubk|derinli"
    r"|kedalaman|глубин|мощност|深|厚|깊이"
)
WET = re.compile(
    r"(?i)(?<![a-z])(wet|moist|fresh|as.?received|feucht\w*|h?[uú]m[ie]d[aeo]|влаж\w*)(?![a-z])|湿"
)
#: A label that says that a value is a share of moist soil. "Wet" alone may describe a site.
WET_BASIS = re.compile(
    r"(?i)(wet|moist|fresh).{0,6}(weight|wt|mass|basis|matter)|as.?(received|is)\b|field.?moist"
    r"|frisch(masse|substanz|gewicht)|(base|peso|poids|masse|mati[eè]re).(h?[uú]m[ie]d|fra[iî]|fresc)"
)
#: Total carbon, which includes carbonates. "Total organic carbon" and a total stock are not that.
TOTAL_CARBON = re.compile(
    r"(?i)(?!.*(org|stock))(.*[\W_])?"
    r"(tc|c[\W_]?t|tot(al)?[\W_]*c(arbon)?|c(arbon)?[\W_]*(tot(ale?)?|ges(amt)?))"
    r"(?![^\W\d_])"
)
WHOLE_SOIL = _words(r"stones?|gravel|fragments|whole|gross")
WITHOUT_STONES = _words(r"without|excl\w*|free|less|corr\w*|fine")
CONTROL = re.compile(
    r"(?i)[ck]ontr[oô]l+[aeoi]?s?|ctr?l|t[eé]moin|testigo|testemunha|контроль|对照|対照|untreated"
)


def names_another_quantity(header: str) -> bool:
    """Whether a header is a conventional name of something other than stones, such as pH or N."""
    name = re.split(r"[(\[]", header)[0]
    words = re.findall(r"[^\W\d_]+", name.casefold())
    return bool(
        OF_THE_SITE.search(name)
        or _MEASURED.search(name)
        or (words and words[0] in _SYMBOLS)
        or any(named_by(word) for word in words if word.isascii() and len(word) > 1)
    )


def named_basis(text: str) -> str | None:
    """Whether a header or a unit says that a share is by "weight" or by "volume"."""
    plain = units.spelt_out(text)
    return "weight" if BY_WEIGHT.search(plain) else "volume" if BY_VOLUME.search(plain) else None


def stated_basis(header: str) -> str | None:
    """Whether stones are by "weight" or by "volume". A plain English name means the volume."""
    if basis := named_basis(header):
        return basis
    rest = OF_A_SHARE.sub("", STONES.sub("", FINE_EARTH.sub("", header)))
    return None if re.search(r"[^\W\d_]", rest) else "volume"
