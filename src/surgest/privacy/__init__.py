"""What models and timelines give away about the cases and surgeons behind them."""
