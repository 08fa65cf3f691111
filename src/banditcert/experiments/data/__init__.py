"""Classification datasets: fetching them, reading local copies, and turning them into features."""
