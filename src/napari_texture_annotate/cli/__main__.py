from . import app

app(prog_name="texture-annotate")
