from django.contrib.auth.views import LogoutView
from django.urls import include, path

from memory.web import buffer, connect, editor, fleet, history, preview, signin, template

agent_patterns = [
    path("", editor.page, name="agent"),
    path("pulse/", editor.pulse, name="pulse"),
    path("changes/", editor.changes, name="changes"),
    path("rendered/", editor.rendered, name="rendered"),
    path("download/", editor.download, name="download"),
    path("convert/", editor.convert, name="convert"),
    path("archive/", fleet.archive, name="archive"),
    path("unarchive/", fleet.unarchive, name="unarchive"),
    path("preview/", preview.refresh, name="preview"),
    path("budget/", preview.save_budget, name="budget"),
    path("buffer/", buffer.refresh, name="buffer"),
    path("buffer/store/", buffer.store, name="buffer-store"),
    path("buffer/rehearse/", buffer.rehearse, name="buffer-rehearse"),
    path("buffer/remove/", buffer.remove, name="buffer-remove"),
    path("buffer/tick/", buffer.tick, name="buffer-tick"),
    path("buffer/clear/", buffer.clear, name="buffer-clear"),
    path("buffer/consolidate/", buffer.consolidate, name="buffer-consolidate"),
    path("buffer/automatic/", buffer.set_automatic, name="buffer-automatic"),
    path("connect/", connect.page, name="connect"),
    path("tokens/<int:token_id>/revoke/", connect.revoke, name="token-revoke"),
    path("activity/", connect.log, name="activity"),
    path("script/<int:step>/", connect.play, name="script"),
    path("template/", template.page, name="template"),
    path("template/reset/", template.reset, name="template-reset"),
    path("template/complete/", template.complete, name="template-complete"),
    path("history/", history.timeline, name="history"),
    path("history/compare/", history.compare, name="compare"),
    path("history/<int:number>/", history.version, name="version"),
    path("history/<int:number>/restore/", history.restore, name="restore"),
    path("blame/", history.blame, name="blame"),
    path("removed/", history.removed, name="removed"),
    path("removed/<int:line_id>/put-back/", history.put_back, name="put-back"),
]

urlpatterns = [
    path("", fleet.listing, name="fleet"),
    path("new/", fleet.create, name="create"),
    path("examples/add/", fleet.add_examples, name="examples-add"),
    path("examples/remove/", fleet.remove_examples, name="examples-remove"),
    path("agents/<str:agent_id>/", include(agent_patterns)),
    path("login/", signin.login, name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("healthz", signin.health, name="health"),
]
