"""The routes. Without `role` and `blind`, each shows all that a case has."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles

from surgest.annotations.timeline_csv import timeline_csv
from surgest.cohort.corrections import SavedMeanwhile, latest
from surgest.core.errors import InputError
from surgest.review.cases import Case, Role
from surgest.review.drafts import Draft, Tab, draft_for, drop_draft, store_draft
from surgest.review.folder import ReviewedFolder
from surgest.review.playback import Playback
from surgest.review.proxies import Proxies
from surgest.review.retraining import Retraining
from surgest.review.saving import Edit, basis_of, save_edit
from surgest.review.views import case_view, list_view
from surgest.video.segments import Codec


def review_app(folder: ReviewedFolder) -> FastAPI:
    app, retraining = FastAPI(openapi_url=None), Retraining(folder.root)
    playback, proxies = Playback(folder.root), Proxies(folder.root, folder.cache / "proxies")

    def case_named(case_id: str, phases: bool = False, role: Role = "first", blind: bool = False) -> Case:
        """With `phases`, its whole operation."""
        if case := folder.cases.get(case_id):
            if case.problem:
                raise InputError(case.problem)
            case = (case.load() if case.load else case).seen_by(role, blind)
        if found := case and (case.phases if phases else case):
            return found
        raise HTTPException(404, "There is no such case.")

    Named = Annotated[Case, Depends(case_named)]

    @app.get("/api/cases")
    def cases(role: Role = "first", blind: bool = False) -> Response:
        return JSONResponse(list_view(folder, role, blind))

    @app.get("/api/case")
    def case(case: Named) -> Response:
        return JSONResponse(case_view(case) | {"workspace": folder.is_workspace, "notices": folder.notices})

    @app.post("/api/correction")
    def save(case: Named, edit: Edit) -> dict[str, int | str]:
        return {"revision": (revision := save_edit(case, edit)), "basis": basis_of(case, revision)}

    @app.get("/api/correction.csv")
    def correction_csv(case: Named) -> Response:
        if not (correction := latest(case.corrections)[1]):
            raise HTTPException(404, "This case has no correction.")
        name = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(case.case_id, safe='')}.csv"}
        return Response(timeline_csv(correction.timeline, with_origin=True), media_type="text/csv", headers=name)

    @app.get("/api/draft")
    def draft(case: Named, tab: Tab) -> Draft | None:
        return draft_for(folder.drafts_of(case), tab)

    @app.post("/api/draft")
    def keep_draft(case: Named, draft: Draft) -> None:
        store_draft(folder.drafts_of(case), draft)

    @app.post("/api/draft/drop")
    def drop_drafts(case: Named, tabs: Sequence[Tab]) -> None:
        for tab in tabs:
            drop_draft(folder.drafts_of(case), tab)

    @app.get("/api/retraining")
    def retraining_status() -> dict[str, Any]:
        return retraining.status

    @app.post("/api/retraining")
    def retrain() -> dict[str, Any]:
        if not folder.is_workspace:
            raise InputError("only a workspace can retrain")
        retraining.start()
        return retraining.status

    @app.get("/api/stream")
    def stream(case: Named) -> dict[str, Any]:
        return playback.describe(case)

    @app.get("/api/stream/file")
    def stream_file(case: Named) -> Response:
        return FileResponse(playback.file(case), media_type="video/mp4")

    @app.get("/api/stream/segment")
    def stream_segment(case: Named, index: int, codec: Codec) -> Response:
        return Response(playback.segments(case).segment(index, codec), media_type="video/mp4")

    @app.get("/api/playback")
    def proxy_status(case: Named, proxy: bool = False) -> dict[str, Any]:
        return proxies.status(case, proxy)

    @app.get("/api/video")
    def video(case: Named, proxy: bool = False) -> Response:
        if not (path := proxies.file(case, proxy)) or not path.is_file():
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
