"""Small programs that the benchmark runs in processes of their own."""
