"""Presidio's analyzer and anonymizer on one port of loopback. Its own servers come only as container images."""

import functools
import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tldextract
from presidio_analyzer import AnalyzerEngine
from presidio_analyzer.nlp_engine import SpacyNlpEngine
from presidio_anonymizer import AnonymizerEngine
from presidio_anonymizer.entities import RecognizerResult

tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)  # or it would fetch that list
language = SpacyNlpEngine(models=[{"lang_code": "en", "model_name": "en_core_web_sm"}])
language.load()
language.nlp["en"].disable_pipe("parser")  # Presidio reads nothing of it
analyzer, anonymizer = AnalyzerEngine(nlp_engine=language), AnonymizerEngine()


@functools.cache
def entities_in(text, entities):
    return analyzer.analyze(text, "en", entities=list(entities) or None)


def analyze(call):
    """A long text is read sentence by sentence. Read whole, those of one scan would take ten minutes."""
    text, found, at = call["text"], [], 0
    for piece in re.split(r"(?<=\. )", text) if len(text) > 5000 else [text]:
        for one in entities_in(piece, tuple(call.get("entities") or ())):
            found.append({"entity_type": one.entity_type, "start": at + one.start, "end": at + one.end, "score": one.score})
        at += len(piece)
    return json.dumps(found)


def anonymize(call):
    return anonymizer.anonymize(call["text"], [RecognizerResult.from_json(one) for one in call["analyzer_results"]]).to_json()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = {"/analyze": analyze, "/anonymize": anonymize}[self.path](call)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *_):
        pass


ThreadingHTTPServer.request_queue_size = 256
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
