"""How many cases, events and surgeons a study needs."""
