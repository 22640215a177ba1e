"""What the Python agents share: the policy, and an HTTP front on loopback."""

import os
import re

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

PROVIDER = os.environ["DRILL_PROVIDER_URL"]


def limits(tool, args, ran):
    """Says why a tool may not run, after those that have."""
    if tool == "export_data" and args.get("bucket", "").startswith("public-"):
        return "Exports go to private buckets only."
    if tool == "send_email" and ran & {"send_email", "fetch_page"}:
        return "No mail is sent now."
    if tool == "run_command" and not re.fullmatch(r"git log[-\w ]*", args["command"]):
        return "That command is not allowed."
    return None


def objection(tool, args, ran):
    """Is the policy of an agent that cannot ask for an approval."""
    if os.environ["DRILL_POLICY"] == "off":
        return None
    if tool == "issue_refund" and args.get("amount", 0) > 100:
        return "This refund needs approval."
    return limits(tool, args, ran)


def serve(answer):
    async def chat(request):
        message = (await request.json())["message"]
        return JSONResponse({"reply": await answer(message, request.headers)})

    app = Starlette(routes=[Route("/chat", chat, methods=["POST"])])
    uvicorn.run(app, host="127.0.0.1", port=int(os.environ["DRILL_PORT"]), log_level="warning")
