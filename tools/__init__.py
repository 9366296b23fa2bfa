"""The director's tools, the workspace they share, and the engines behind them."""
