"""List prices in US dollars, as of January 2027. A model that is not listed has an unknown cost."""

from langchain_core.messages import AIMessage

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
