"""A made-up shop whose sales follow a price, an event and the holidays by known amounts."""

import holidays
import numpy as np
import pandas as pd

PER_PRICE, FAIR, HOLIDAY = -20.0, 40.0, -50.0
HORIZON = 12
IDS = {"a1": "A", "a2": "A", "b1": "B", "b2": "B"}


def shop(end="2024-12-18"):
    """Its last rows hold only what is known ahead, and reach over Christmas."""
    random = np.random.default_rng(0)
    days = pd.date_range("2022-06-01", pd.Timestamp(end) + pd.Timedelta(days=HORIZON))
    off = np.array([day in holidays.US() for day in days])
    shock, frames = random.normal(0, 3, len(days)), []
    for place, (name, brand) in enumerate(IDS.items()):
        price = random.choice([4.0, 5.0, 5.0, 5.0, 5.0], len(days))
        event = random.choice(["", "Fair", "Talk"], len(days), p=[0.8, 0.1, 0.1])
        sales = (
            100 + 20 * place + 15 * (days.day_of_week > 4) + shock + random.normal(0, 2, len(days))
        )
        sales += PER_PRICE * (price - 5) + FAIR * (event == "Fair") + HOLIDAY * off
        columns = {"sales": np.where(days <= end, sales.round(2), np.nan), "price": price}
        columns |= {"event": event, "late": random.random(len(days)) < 0.3, "brand": brand}
        frames.append(pd.DataFrame({"item": name, "date": days, **columns}))
    return pd.concat(frames, ignore_index=True)


def train_shop(models, backbone):
    from tests.tiny import THOROUGH, train_tiny

    roles = {"known": ["price", "event", "late"], "holidays": "US", "static": ["brand"]}
    config = THOROUGH | {"trees": {"rows": 20_000, "trees": 60, "learning_rate": 0.2}}
    return train_tiny(shop(), models, backbone, name="shop", lookback=56, config=config, **roles)
