"""Opening, creating and archiving one agent."""

from memory.core import config, files, links
from memory.core.catalog import Catalog, Location
from memory.core.errors import AlreadyExists, NotFound
from memory.core.text import accept, printable
from memory.models import AgentRecord
from memory.services import index, writing
from memory.services.authors import Author
from memory.services.index import OpenAgent


def open_agent(agent_id: str) -> OpenAgent:
    """An agent under the roots, or one whose folder is gone and whose history is left."""
    catalog = Catalog()
    try:
        return index.observe(catalog.find(agent_id))
    except NotFound:
        name, _, label = printable(agent_id).rpartition("@")
        for root in catalog.listings:
            folders = [printable(agent_id), *([name] if catalog.labels[root] == label else [])]
            if record := AgentRecord.objects.filter(
                root=str(root), folder__in=folders, head__isnull=False
            ).first():
                return index.observe_unlisted(catalog, record)
        raise


def require_folder(agent: OpenAgent) -> None:
    if agent.record.gone:
        raise NotFound(
            f"The folder of {agent.id} is gone. Restore a version from its history, or create it anew."
        )


def twin(agent: OpenAgent) -> Location | None:
    return Catalog().twin(agent.snapshot.location) if agent.snapshot.location.project else None


def create(
    agent_id: str, author: Author, *, text: str | None = None, template: str | None = None, name: str = ""
) -> OpenAgent:
    """Make an agent's folder and its memory, which starts as `text` or else as its template."""
    location = Catalog().new(agent_id)
    text = None if text is None else accept(text)
    settings = {
        config.NAME_KEY: accept(name, "The name") or None,
        config.TEMPLATE_KEY: None if template is None else accept(template, "The template"),
    }
    settings = {key: value for key, value in settings.items() if value is not None}
    if settings:
        config.check_unsealed(location.config_path)
    with files.writing_to(location.folder):
        location.root.mkdir(parents=True, exist_ok=True)
        try:
            location.folder.mkdir()
        except FileExistsError:
            raise AlreadyExists(f"{location.folder} already exists. Choose another id.") from None
    for key, value in settings.items():
        config.set_value(links.config_target(location), key, value)
    AgentRecord.objects.filter(root=str(location.root), folder=location.name).update(
        archived=False, example=False
    )
    return writing.start(location, author, text).agent


def set_archived(agent: OpenAgent, archived: bool) -> None:
    """Take an agent off the list, or put it back. Its files are not touched."""
    AgentRecord.objects.filter(pk=agent.record.pk).update(archived=archived)
