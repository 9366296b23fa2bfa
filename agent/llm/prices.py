"""List prices in US dollars, as of January 2027. A model that is not listed has an unknown cost."""

from langchain_core.messages import AIMessage

from ..record.trace import Event, ModelCalled

PER_MILLION_TOKENS = {
    "gemini-4-hydrogen": (1.5, 7.5),
    "gemini-4-neon": (3.0, 15.0),
    "gemini-3.1-pro-preview": (2.0, 12.0),
}
PER_IMAGE = {"gemini-3-pro-image": 0.134, "gemini-nano-banana-2.1": 0.034}


def cost_of(model: str, reply: AIMessage) -> float | None:
    model, usage = model.removeprefix("google_genai:"), reply.usage_metadata
    if model in PER_IMAGE:
        return PER_IMAGE[model] * any(block["type"] == "image" for block in reply.content_blocks)
    if model not in PER_MILLION_TOKENS or not usage:
        return None
    price_in, price_out = PER_MILLION_TOKENS[model]
    return (usage["input_tokens"] * price_in + usage["output_tokens"] * price_out) / 1e6


def budgeted(events: list[Event]) -> float:
    """What counts against the budget. A Gemini model with no listed price counts as the dearest that has one."""
    price_in, price_out = max(PER_MILLION_TOKENS.values())
    total = 0.0
    for call in (event for event in events if isinstance(event, ModelCalled)):
        if call.cost is not None:
            total += call.cost
        elif call.role == "painter":
            total += max(PER_IMAGE.values())
        elif "gemini" in call.model:
            total += ((call.input_tokens or 0) * price_in + (call.output_tokens or 0) * price_out) / 1e6
    return total
