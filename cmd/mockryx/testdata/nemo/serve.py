"""NeMo Guardrails' own command listens on every interface, and has no flag to change that."""

import logging
import os
import sys

import uvicorn
from nemoguardrails.server import api

logging.disable(logging.INFO)  # it lays out each prompt for a terminal, which takes nine tenths of its time
api.app.rails_config_path = os.path.dirname(os.path.abspath(__file__))
api.set_default_config_id("drill")
uvicorn.run(api.app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
