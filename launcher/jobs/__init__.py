"""Long work, such as a clone or a push. It runs beside the threads and holds none of them up."""
