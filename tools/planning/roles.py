"""The parts that the user gave objects: loose, fixed, in front of what moves, behind it, or dismissed."""

from ..workspace.artifacts import Masks, Role, Roles
from ..workspace.motion_requests import Look, MotionRequest
from ..workspace.store import Workspace


def roles_of(ws: Workspace) -> dict[str, Role]:
    """Of the objects that still have a mask."""
    given, masks = ws.current(Roles), ws.current(Masks)
    return {name: role for name, role in given.roles.items() if name in masks.files} if given and masks else {}


def with_roles(ws: Workspace, asked: dict[str, MotionRequest], roles: dict[str, Role]) -> dict[str, MotionRequest]:
    """What a director asked, as the roles change it. A thing that has a role and no request is no body."""
    asked = {name: request for name, request in asked.items() if roles.get(name) != "dismissed"}
    for name, role in roles.items():
        if role in ("loose", "fixed") and (name not in asked or asked[name].stays):
            asked[name] = MotionRequest(object=name, stays=role, look=asked[name].look if name in asked else None)

    def depth(name: str) -> int:
        return {"behind": -1, "front": 1}.get(roles.get(name, ""), 0)

    masked = masks.files if (masks := ws.current(Masks)) else ()
    things = [name for name in dict.fromkeys([*asked, *masked]) if roles.get(name) != "dismissed"]
    for name, request in asked.items():
        look = request.look or Look()
        behind = [other for other in things if depth(other) > depth(name)]
        behind += [other for other in look.behind if depth(other) == depth(name) and roles.get(other) != "dismissed"]
        if behind != look.behind:
            asked[name] = request.model_copy(update={"look": look.model_copy(update={"behind": behind})})
    return asked
