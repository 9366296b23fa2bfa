"""What to try after each kind of fault in a video."""

HOLD_LONGER = "Refine again with a lower min_sigma, such as 0.6, to hold the video to the draft for longer."
HOLD_LESS = "Refine again with a higher min_sigma, so that the model lets go of the draft sooner."
WIDER = "Refine again with a larger widen, or a new seed."
ONE_SHOT = "Refine again with a larger widen, and a prompt that asks for one unbroken shot."
MILDER = "Refine again with a larger widen, and a prompt that asks for steady light and true colours."
NEW_SEED = "Refine again with a new seed, and a prompt that asks for steady light."
