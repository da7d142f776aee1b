"""What is stored: models and their graphs, engines, gate results, captures and latency records."""
