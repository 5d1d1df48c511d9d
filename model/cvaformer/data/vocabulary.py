"""What column names and cells commonly say, in the languages that exports come in."""

import re
from collections.abc import Set as AbstractSet

from cvaformer.data.text import plain


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


YEAR = _set("year yr yyyy jahr annee ano anno jaar rok")
MONTH = _set("month mon mo mm monat mois mes mese maand")
DAY = _set("day dy dd tag jour dia giorno dag")
DAY_OF_YEAR = _set("doy dayofyear yday")
HOUR = _set("hour hr hh he stunde heure hora ora uur")
MINUTE = _set("minute min mn minuto")
QUARTER = _set("quarter qtr quartal trimestre")
WEEK = _set("week wk woche kw semaine semana")
WEEKDAY = _set("weekday dayofweek dow wday wochentag")
DAYS = _set("mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday")
PART_OF_TIME = _set("quarter month week day hour minute period interval")
DATE = _set("date datetime timestamp ds dt datum fecha data zeitpunkt zeitstempel epoch unix")
CLOCK = HOUR | _set("time zeit uhrzeit tijd tid start begin from anfang beginn von")
STEP = _set("step timestep t period idx index tick")
TIME = DATE | YEAR | MONTH | DAY | QUARTER | WEEK | CLOCK | _set("ts period periode")
SIDE_TIME = _set("end ende to bis until created updated modified exported loaded inserted")
DAILY_EVENT = _set("sunrise sunset peak max min high low gust avg average")

COUNTER = _set("index idx record id no nr num row rowid n step seq #")
LABEL = _set("id sku key code ean upc gtin")
SERIES = _set(
    "store shop item product series station site sensor meter device dept symbol ticker "
    "location room branch region city country warehouse machine host"
)
SALES = _set("sales sold units qty quantity orders demand count visits bookings absatz menge")
PLAIN_IDS = _set("id uniqueid itemid seriesid series")
# Columns that describe a row's circumstances, and what they commonly hold.
CONDITION = (TIME - _set("tag data") | WEEKDAY) | _set(
    "fy season saison holiday feiertag event promo promotion campaign weather wetter meteo "
    "condition conditions status state estado etat stato zustand mode regime stage flag quality "
    "shift schicht turno crew operator tariff tarif version note notes comment remark"
)
CONDITION_LABELS = _set(
    "day night morning afternoon evening early late am pm tag nacht fruh spat jour nuit matin soir "
    "dia noche manana tarde spring summer autumn fall winter weekday weekend peak offpeak on off "
    "open closed yes no true false before after pre post actual forecast plan budget final "
    "provisional estimate january february march april may june july august september october "
    "november december jan feb mar apr jun jul aug sep oct nov dec"
)
TEMPERATURE = _set("temp temperature temperatur temperatura kelvin dewpoint tmin tmax tavg")
CELSIUS = TEMPERATURE - {"kelvin"} | _set("celsius degc dew tdew")
PERCENT = _set("percent percentage pct humidity utilisation utilization")

SUM = "(?:sub|grand)?total[se]?|sum|somme|(?:zwischen)?summe|(?:ins)?gesamt(?:summe|ergebnis)?"
MEAN = "average|mean"
TOTAL = re.compile(rf"\b(?:{SUM}|{MEAN})\b", re.IGNORECASE)
MISSING = frozenset(
    {"", ".", "..", "...", "-", "--", "---", "\u2013", "\u2014", "?", ":", "\\n", "<na>"}
    | _set("na n/a n.a. n.a nan -nan nat null none nil missing nd n/d #n/a #na")
)
TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0}


def words(name: str) -> list[str]:
    """The words of a column name, however they are joined: HourUTC, store_id, Order Date."""
    return re.findall(r"[^\W\d_]+|#", plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def mentions(name: str, vocabulary: AbstractSet[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def is_called(name: str, vocabulary: AbstractSet[str]) -> bool:
    """Whether the whole name is one of the words."""
    return re.sub(r"[\s_.]", "", plain(name)) in vocabulary


def is_temperature(name: str) -> bool:
    """Such a variable may cross 0 though it never has."""
    return mentions(name, CELSIUS) or "°" in name
