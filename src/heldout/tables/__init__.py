"""Table input and output, type inference, and the engines that run Narwhals expressions."""
