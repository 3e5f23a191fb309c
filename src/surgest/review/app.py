"""The routes. They serve the page alone, and are no public interface."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles

from surgest.annotations.timeline_csv import timeline_csv
from surgest.cohort.corrections import SavedMeanwhile, latest
from surgest.core.errors import InputError
from surgest.review.cases import Case
from surgest.review.folder import ReviewedFolder
from surgest.review.playback import Playback
from surgest.review.saving import Edit, save_edit
from surgest.review.views import case_view, list_view


def review_app(folder: ReviewedFolder) -> FastAPI:
    app, playback = FastAPI(openapi_url=None), Playback(folder.root, folder.proxies)

    def case_named(case_id: str, phases: bool = False) -> Case:
        """With `phases`, its whole operation."""
        if (case := folder.cases.get(case_id)) and (found := case.phases if phases else case):
            return found
        raise HTTPException(404, "There is no such case.")

    @app.get("/api/cases")
    def cases() -> Response:
        return JSONResponse(list_view(folder))

    @app.get("/api/case")
    def case(case_id: str) -> Response:
        return JSONResponse(case_view(case_named(case_id)) | {"workspace": folder.is_workspace})

    @app.post("/api/correction")
    def save(case_id: str, edit: Edit, phases: bool = False) -> dict[str, int]:
        return {"revision": save_edit(case_named(case_id, phases), edit)}

    @app.get("/api/correction.csv")
    def correction_csv(case_id: str, phases: bool = False) -> Response:
        if not (correction := latest(case_named(case_id, phases).corrections)[1]):
            raise HTTPException(404, "This case has no correction.")
        return Response(timeline_csv(correction.timeline, with_origin=True), media_type="text/csv")

    @app.get("/api/playback")
    def playback_status(case_id: str, proxy: bool = False, phases: bool = False) -> dict[str, Any]:
        return playback.status(case_named(case_id, phases), proxy)

    @app.get("/api/video")
    def video(case_id: str, proxy: bool = False, phases: bool = False) -> Response:
        if not (path := playback.file(case_named(case_id, phases), proxy)) or not path.is_file():
            raise HTTPException(404, "The video is not ready.")
        return FileResponse(path, media_type="video/mp4")

    @app.get("/plotly.js")
    def plotly() -> Response:
        return FileResponse(str(files("plotly") / "package_data/plotly.min.js"))

    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    def refused(request: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 409 if isinstance(error, SavedMeanwhile) else 400)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"detail": error.errors()[0]["msg"].removeprefix("Value error, ")}, 400)

    if folder.is_workspace and (folder.root / "reports").is_dir():
        app.mount("/reports", StaticFiles(directory=folder.root / "reports"))
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app
