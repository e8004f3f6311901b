"""A scripted model that speaks the protocols of OpenAI, Anthropic, Gemini and Augment."""
