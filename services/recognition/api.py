"""Enrolment, and the recogniser by itself, over REST."""

from base64 import b64encode
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import select

from cabinet.services.recognition.enrolment import Enrolment
from cabinet.services.recognition.naming import SkuIndex
from cabinet.services.recognition.photos import KEPT_SIDE
from cabinet.services.recognition.readiness import Readiness, assess
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Identifier, Sku, Value
from cabinet.shared.domain.findings import Identity
from cabinet.shared.errors import InputError
from cabinet.shared.storage.catalogue import find_cabinet
from cabinet.shared.storage.tables import ProductRow
from cabinet.shared.vision.crops import crop, natural_size
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.shared.web.auth import OPERATOR_ONLY, STAFF
from cabinet.shared.web.uploads import Upload, decoding, documented_body, read_parts, read_picture


class Photo(Value):
    id: str
    added_at: datetime


class Enrolled(Value):
    sku: str
    photos: list[Photo]
    warnings: list[str] = []


class Filed(Value):
    file: str
    sku: str | None = None
    added: int = 0  # photos; none if the file was enrolled before
    left_out: str | None = None  # why


class Files(Value):
    files: list[Filed]


class Recognised(Identity):
    occlusion: float
    restored: str | None = None  # a JPEG in base 64, if it was asked for


class Report(Value):
    gallery: list[Readiness]


def routes(context: Context, enrolment: Enrolment) -> APIRouter:
    router = APIRouter(prefix="/v1", dependencies=[STAFF])  # reviewers add corrected crops

    @router.get("/gallery", tags=["gallery"])
    def get_readiness(
        cabinet_id: Identifier | None = None,
        after: Sku | None = None,
        limit: Annotated[int, Query(ge=1, le=500)] = 500,
    ) -> Report:
        """Foretells how well each product of a cabinet's range, or of the catalogue, is known."""
        with context.database.read() as session:
            if cabinet_id:
                skus = set(find_cabinet(session, cabinet_id).config["skus"])
            else:
                skus = set(session.scalars(select(ProductRow.sku)))
        gallery, least = enrolment.gallery(), context.settings.min_confidence
        page = sorted(sku for sku in skus if sku > (after or ""))[:limit]
        stocked = {sku for sku in skus if sku in gallery}
        return Report(gallery=[assess(gallery, sku, stocked, least) for sku in page])

    @router.get("/gallery/{sku}", tags=["gallery"])
    def list_photos(sku: Sku) -> Enrolled:
        rows = enrolment.photos(sku)
        return Enrolled(
            sku=sku, photos=[Photo.model_validate(row, from_attributes=True) for row in rows]
        )

    def enrol(
        sku: str, uploads: list[Upload], visit_id: str | None, candidate: str | None
    ) -> Enrolled:
        enrolment.of(candidate).add(sku, uploads, visit_id=visit_id)
        warnings = [
            f'"{sku}" looks much like "{other}"; expect reviews where a cabinet stocks both'
            for other in enrolment.gallery().find_look_alikes(sku)
        ]
        return list_photos(sku).model_copy(update={"warnings": warnings})

    @router.post("/gallery/{sku}", tags=["gallery"], openapi_extra=documented_body(parts="photos"))
    async def add_photos(
        sku: Sku,
        request: Request,
        visit_id: Annotated[
            Identifier | None, Query(description="They are its crops, and are erased with it.")
        ] = None,
        candidate: Annotated[
            Identifier | None, Query(description="They are only for that candidate's gallery.")
        ] = None,
    ) -> Enrolled:
        """Enrols photos, crops or short videos of one product. It is recognised from then on."""
        return await decoding(enrol, sku, await read_parts(request, "photos"), visit_id, candidate)

    def enrol_named(uploads: list[Upload]) -> Files:
        with context.database.read() as session:
            index, files = SkuIndex(session.scalars(select(ProductRow.sku))), []
        for upload in uploads:
            try:
                sku = index.match(upload.name)
                added = enrolment.add(sku, [upload], source=upload.name)
                files.append(Filed(file=upload.name, sku=sku, added=added))
            except InputError as error:
                files.append(Filed(file=upload.name, left_out=str(error)))
        return Files(files=files)

    @router.post(
        "/gallery",
        tags=["gallery"],
        dependencies=[OPERATOR_ONLY],
        openapi_extra=documented_body(parts="photos"),
    )
    async def add_named_photos(request: Request) -> Files:
        """Enrols each file under the SKU that its name, or a folder in its name, gives."""
        return await decoding(enrol_named, await read_parts(request, "photos"))

    @router.get("/gallery/{sku}/{photo_id}", tags=["gallery"], response_class=Response)
    def get_photo(sku: Sku, photo_id: Identifier) -> Response:
        """Returns the part of the photo that was taken to be the product, as a JPEG."""
        image, outline = enrolment.photo(sku, photo_id)
        product = crop(image, outline.corners, natural_size(image, outline.corners))
        return Response(encode_jpeg(product), media_type="image/jpeg")

    @router.delete(
        "/gallery/{sku}/{photo_id}", tags=["gallery"], status_code=204, dependencies=[OPERATOR_ONLY]
    )
    def remove_photo(sku: Sku, photo_id: Identifier) -> None:
        enrolment.remove(sku, photo_id)

    @router.delete(
        "/gallery/{sku}", tags=["gallery"], status_code=204, dependencies=[OPERATOR_ONLY]
    )
    def remove_photos(sku: Sku) -> None:
        enrolment.remove(sku)

    def recognise(data: bytes, restored: bool) -> Recognised:
        image = decode(data, longest_side=KEPT_SIDE)
        outline = enrolment.locate(image)
        identity, _ = enrolment.identify([(image, outline)])
        jpeg = encode_jpeg(enrolment.restored(image, outline)) if restored else b""
        return Recognised(
            **dict(identity), occlusion=outline.occlusion, restored=b64encode(jpeg).decode() or None
        )

    @router.post(
        "/recognize", tags=["models"], openapi_extra=documented_body("image/jpeg", "image/png")
    )
    async def recognize(request: Request, restored: bool = False) -> Recognised:
        """Names the enrolled SKU that a photo or crop of one product shows; null if none."""
        return await decoding(recognise, await read_picture(request), restored)

    return router
