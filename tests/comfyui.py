"""A ComfyUI on loopback that follows the API's documentation. It runs no graph: a job gives its draft back, redrawn."""

import asyncio
import socket
import threading
import time
from functools import partial
from io import BytesIO

import av
import uvicorn
from faithful import redrawn
from fastapi import FastAPI, Request, UploadFile, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse, RedirectResponse, Response

from phyrpr.tools.refiners.comfy_workflow import TEMPLATE_MODELS, core_nodes
from phyrpr.tools.vision.images import encode

LOADERS = {"UNETLoader": "unet_name", "CLIPLoader": "clip_name", "VAELoader": "vae_name"}
LOADERS |= {"LoraLoaderModelOnly": "lora_name", "UnetLoaderGGUF": "unet_name", "CLIPLoaderGGUF": "clip_name"}
KEY = "comfyui-0123456789abcdef"


def frames_of(content):
    with av.open(BytesIO(content), "r") as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def inputs_of(workflow, class_type):
    return [node["inputs"] for node in workflow.values() if node["class_type"] == class_type]


class ComfyUI:
    def __init__(self):
        self.nodes = core_nodes()
        self.models = {
            "UNETLoader": list(TEMPLATE_MODELS.experts),
            "CLIPLoader": [TEMPLATE_MODELS.text_encoder],
            "VAELoader": [TEMPLATE_MODELS.vae],
            "LoraLoaderModelOnly": list(TEMPLATE_MODELS.loras),
        }
        self.device = {"name": "cpu", "type": "cpu", "vram_total": 2**34}
        self.storage = None
        """Another stand-in. With it this is Comfy Cloud: a key, its own ids, no /history, and files kept there."""
        self.draw = lambda frames, workflow: [redrawn(frame) for frame in frames]
        self.paused = False
        """Whether jobs stay in the queue."""
        self.errors = []
        """The `execution_error` of each of the next jobs."""
        self.answers = {}
        """For a path, the statuses and bodies that its next requests get."""
        self.requests, self.workflows, self.interrupts = [], [], []
        self.files, self.queue, self.history, self.sockets = {}, {}, {}, {}

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.server = uvicorn.Server(uvicorn.Config(self._app(), log_level="critical", lifespan="off"))
        threading.Thread(target=self.server.run, args=([listener],), daemon=True).start()
        while not self.server.started:
            time.sleep(0.005)
        return self

    def __exit__(self, *error):
        # It stops within two ticks of a tenth of a second, which no test needs to wait for.
        self.server.should_exit = True

    def announce(self, node):
        for send in self.sockets.values():
            send({"type": "executing", "data": {"node": node}})

    def restart(self):
        self.queue.clear()
        self.history.clear()

    async def _work(self, job):
        while self.paused and job in self.queue:
            await asyncio.sleep(0.005)
        if job not in self.queue:
            return
        workflow = self.queue[job]
        if self.errors:
            self._end(job, "execution_error", self.errors.pop(0))
        else:
            name = next(one["file"] for one in inputs_of(workflow, "LoadVideo") if "draft" in one["file"])
            frames = self.draw(frames_of(self.files[name]), workflow)
            files = {f"{job}_{number:05}_.png": encode(frame) for number, frame in enumerate(frames)}
            (self.storage or self).files.update(files)
            images = [{"filename": name, "subfolder": "phyrpr", "type": "output"} for name in files]
            self._end(job, "execution_success", {}, {"frames": {"images": images}})
        for node in [*workflow, None]:
            self.announce(node)

    def _end(self, job, event, data, outputs=None):
        success = event == "execution_success"
        messages = [["execution_start", {"prompt_id": job}], [event, data | {"prompt_id": job}]]
        status = {"status_str": "success" if success else "error", "completed": success, "messages": messages}
        self.history[job] = {"outputs": outputs or {}, "status": status}
        del self.queue[job]

    def _refusal(self, workflow):
        for name, node in workflow.items():
            kind = node["class_type"]
            if kind not in self.nodes | self.models.keys():
                error = {"type": "invalid_prompt", "message": f"Cannot execute because node {kind} does not exist."}
                return {"error": error, "node_errors": {}}
            if kind in LOADERS and (file := node["inputs"][LOADERS[kind]]) not in self.models[kind]:
                errors = [{"message": "Value not in list", "details": f"{LOADERS[kind]}: '{file}' not in []"}]
                error = {"type": "prompt_outputs_failed_validation", "message": "Prompt outputs failed validation"}
                return {"error": error, "node_errors": {name: {"class_type": kind, "errors": errors}}}
        return None

    def _app(self):
        app = FastAPI()
        tasks = []

        @app.middleware("http")
        async def gate(request: Request, proceed):
            path = request.url.path.removeprefix("/api/")
            self.requests.append((request.method, path, request.headers.get("X-API-Key")))
            if self.answers.get(path):
                status, body = self.answers[path].pop(0)
                return JSONResponse(body, status)
            if self.storage and request.headers.get("X-API-Key") != KEY:
                return JSONResponse({"code": "UNAUTHORIZED", "message": "Authentication required"}, 401)
            return await proceed(request)

        @app.get("/api/system_stats")
        async def stats():
            return {"system": {"comfyui_version": "0.3.64"}, "devices": [self.device]}

        @app.get("/api/object_info")
        async def nodes():
            loaders = {kind: {"input": {"required": {LOADERS[kind]: [files]}}} for kind, files in self.models.items()}
            return {kind: {"input": {"required": {}}} for kind in self.nodes} | loaders

        @app.post("/api/upload/image")
        async def upload(image: UploadFile):
            self.files[image.filename] = await image.read()
            return {"name": image.filename, "subfolder": "", "type": "input"}

        @app.post("/api/prompt")
        async def prompt(body: dict):
            if refusal := self._refusal(body["prompt"]):
                return JSONResponse(refusal, 400)
            job = f"cloud-{len(self.workflows)}" if self.storage else body["prompt_id"]
            self.workflows.append(body["prompt"])
            self.queue[job] = body["prompt"]
            tasks.append(asyncio.create_task(self._work(job)))
            return {"prompt_id": job, "number": len(self.workflows), "node_errors": {}}

        @app.get("/api/queue")
        async def queue():
            items = [[number, job, workflow, {}, []] for number, (job, workflow) in enumerate(self.queue.items())]
            return {"queue_running": items[:1], "queue_pending": items[1:]}

        @app.post("/api/queue")
        async def delete(body: dict):
            for job in set(body["delete"]) & set(list(self.queue)[1:]):
                del self.queue[job]

        @app.post("/api/interrupt")
        async def interrupt():
            # As old servers and Comfy Cloud do, whatever id is sent.
            for job in list(self.queue)[:1]:
                self.interrupts.append(job)
                self._end(job, "execution_interrupted", {})

        @app.get("/api/history/{job}")
        async def history(job: str):
            if self.storage:
                return JSONResponse({}, 404)
            return {job: self.history[job]} if job in self.history else {}

        @app.get("/api/jobs/{job}")
        async def details(job: str):
            if not (self.storage and job in self.history):
                return JSONResponse({}, 404)
            event, data = self.history[job]["status"]["messages"][-1]
            status = {"execution_success": "completed", "execution_error": "failed"}.get(event, "cancelled")
            return {"id": job, "status": status, "outputs": self.history[job]["outputs"], "execution_error": data}

        @app.get("/api/view")
        async def view(filename: str):
            if self.storage:
                return RedirectResponse(f"{self.storage.url}/api/view?filename={filename}", 302)
            return Response(self.files[filename]) if filename in self.files else Response(status_code=404)

        @app.websocket("/ws")
        async def events(connection: WebSocket, clientId: str):
            outbox = asyncio.Queue()
            self.sockets[clientId] = partial(asyncio.get_running_loop().call_soon_threadsafe, outbox.put_nowait)
            await connection.accept()

            async def send():
                while True:
                    await connection.send_json(await outbox.get())

            sender = asyncio.create_task(send())
            try:
                await connection.receive_text()
            except WebSocketDisconnect:
                sender.cancel()

        return app
