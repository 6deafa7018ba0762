"""report.html: a model's scores, curves and mistakes, and what would most likely help next."""
