"""The routes of the review page. Without `role` and `blind`, each shows all that a case has."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles

from surgest.cohort.corrections import SavedMeanwhile
from surgest.core.errors import InputError
from surgest.review.cases import Case, Role
from surgest.review.drafts import Draft, Drafts, Id, offered_drafts
from surgest.review.folder import ReviewedFolder
from surgest.review.playback import Playback
from surgest.review.retraining import Retraining
from surgest.review.saving import Edit, basis_of, save_edit
from surgest.review.views import case_view, list_view, queue_view
from surgest.video.segments import Codec


def review_app(folder: ReviewedFolder) -> FastAPI:
    app, retraining = FastAPI(openapi_url=None), Retraining(folder.root)
    drafts = Drafts()
    playback = Playback(folder.root)

    def case_named(case_id: str, phases: bool = False, role: Role = "first", blind: bool = False) -> Case:
        """Return the case that a request names, as its role may see it. With `phases`, return its whole operation."""
        if case := folder.cases.get(case_id):
            if case.problem:
                raise InputError(case.problem)
            case = case.opened().seen_by(role, blind)
        if shown := case and (case.phases if phases else case):
            return shown
        raise HTTPException(404, "There is no such case.")

    Named = Annotated[Case, Depends(case_named)]

    @app.get("/api/cases")
    def cases(role: Role = "first", blind: bool = False) -> Response:
        return JSONResponse(list_view(folder, role, blind))

    @app.post("/api/queue")
    def queue(skipped: list[str], role: Role = "first") -> list[dict[str, str]]:
        return queue_view(folder, role, skipped)

    @app.get("/api/case")
    def case(case: Named, rater: str = "") -> Response:
        return JSONResponse(case_view(case, rater) | {"workspace": folder.is_workspace, "notices": folder.notices})

    @app.post("/api/correction")
    def save(case: Named, edit: Edit, tab: Id | None = None, number: int = 0) -> dict[str, int | str]:
        revision = save_edit(case, edit)
        # The draft goes here, since the page may be gone before it has the answer.
        if tab:
            drafts.keep(folder.drafts_of(case), Draft(tab=tab, number=number, edit=None))
        return {"revision": revision, "basis": basis_of(case, revision)}

    @app.get("/api/drafts")
    def left_drafts(case: Named, browser: Id, rater: str = "", role: Role = "first") -> dict[str, Any]:
        return offered_drafts(folder.drafts_of(case), browser, rater, with_model=role == "first")

    @app.post("/api/draft")
    def keep_draft(case: Named, draft: Draft, taken_over: Id | None = None) -> None:
        drafts.keep(folder.drafts_of(case), draft, taken_over)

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
