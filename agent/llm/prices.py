"""List prices in US dollars, from the table that genai-prices ships with. It is never updated over the network."""

from contextlib import suppress

from ..record.trace import Event, ModelCalled
from ..settings import DEFAULT_PAINTER, is_gemini

PICTURE_TOKENS = 1120
"""Of one that is drawn. LangChain drops their count, and they cost far more than words."""


def price(model: str, read: int | None, written: int | None, pictures: int = 0, **parts: int) -> float | None:
    """Of so many tokens; None if the model is not listed. `parts` count those that have prices of their own."""
    from genai_prices import Usage, calc_price

    provider, name = model.split(":", 1) if ":" in model else (None, model.removeprefix("models/"))
    drawn = pictures * PICTURE_TOKENS
    usage = Usage(input_tokens=read, output_tokens=max(written or 0, drawn), output_image_tokens=drawn, **parts)
    with suppress(LookupError):
        return float(calc_price(usage, name, provider_id=provider).total_price)


def budgeted(events: list[Event]) -> float:
    """What counts against the budget. A Gemini model with no listed price counts as an expensive one."""
    total = 0.0
    for call in (event for event in events if isinstance(event, ModelCalled)):
        fallback = DEFAULT_PAINTER if (drew := call.role == "painter") else "gemini-4-neon"
        unlisted = call.cost is None and is_gemini(call.model)
        total += (price(fallback, call.input_tokens, call.output_tokens, drew) if unlisted else call.cost) or 0
    return total
