"""Makes an empty database in one step. An existing one goes through the migrations that this replaces."""

import uuid

import django.contrib.auth.models
import django.contrib.auth.validators
import django.db.models.deletion
import django.db.models.functions.comparison
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    replaces = [
        ("memory", "0001_initial"),
        ("memory", "0002_fleet_index"),
        ("memory", "0003_decisions_and_states"),
        ("memory", "0004_receipts_and_file_format"),
        ("memory", "0005_facts_and_copies"),
        ("memory", "0006_agents_and_memories"),
        ("memory", "0007_machines"),
        ("memory", "0008_revisions_and_baselines"),
        ("memory", "0009_recall"),
        ("memory", "0010_oversight"),
        ("memory", "0011_link_issuers"),
        ("memory", "0012_sign_on_and_scripts"),
        ("memory", "0013_memory_revisions"),
        ("memory", "0014_texts_of_a_memory"),
        ("memory", "0015_compact_history"),
        ("memory", "0016_no_whole_copies"),
        ("memory", "0017_users_and_shared_memories"),
        ("memory", "0018_renamed_folders"),
        ("memory", "0019_fleet_order"),
    ]

    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("person", models.CharField(db_index=True, max_length=255)),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("write", "Write"),
                            ("propose", "Propose"),
                            ("decide", "Decide"),
                            ("pin", "Pin"),
                            ("purge", "Purge"),
                            ("prune", "Prune"),
                            ("erase", "Erase"),
                            ("login", "Login"),
                            ("refusal", "Refusal"),
                            ("access", "Access"),
                            ("token", "Token"),
                            ("policy", "Policy"),
                            ("agent", "Agent"),
                        ],
                        max_length=10,
                    ),
                ),
                ("agent", models.CharField(blank=True, db_index=True, max_length=255)),
                ("detail", models.TextField()),
                ("about", models.TextField(blank=True)),
                ("record_id", models.BigIntegerField(null=True)),
                (
                    "source",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("browser", "browser"),
                            ("tool", "tool"),
                            ("command", "command"),
                            ("outside", "outside edit"),
                            ("restore", "restore"),
                            ("sync", "sync"),
                        ],
                        max_length=10,
                    ),
                ),
                ("through", models.TextField(blank=True)),
                ("times", models.PositiveIntegerField(default=1)),
            ],
        ),
        migrations.CreateModel(
            name="Defaults",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "policy",
                    models.CharField(
                        choices=[
                            ("open", "writes apply at once, and risky ones are flagged"),
                            ("guarded", "risky tool writes are held for review"),
                            ("review", "every write becomes a proposal"),
                            ("frozen", "no write is accepted"),
                        ],
                        default="open",
                        max_length=10,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=40, unique=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="LoginAttempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(db_index=True, max_length=64)),
                ("address", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("payload", models.JSONField()),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("due_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Purge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("author", models.CharField(max_length=255)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("fingerprint", models.CharField(max_length=64)),
                ("length", models.PositiveIntegerField()),
                ("files", models.PositiveIntegerField(default=0)),
                ("rows", models.PositiveIntegerField(default=0)),
                ("problems", models.JSONField(default=list)),
                ("compacted", models.BooleanField(default=False)),
                ("awaited", models.JSONField(default=list)),
                (
                    "erased",
                    models.CharField(
                        blank=True, choices=[("user", "a user"), ("agent", "an agent")], max_length=10
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Submission",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("leads_to", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="WebhookPause",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("until", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "A user with that username already exists."},
                        help_text="Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.",
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                ("first_name", models.CharField(blank=True, max_length=150, verbose_name="first name")),
                ("last_name", models.CharField(blank=True, max_length=150, verbose_name="last name")),
                ("email", models.EmailField(blank=True, max_length=254, verbose_name="email address")),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False,
                        help_text="Designates whether the user can log into this admin site.",
                        verbose_name="staff status",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Designates whether this user should be treated as active. Unselect this instead of deleting accounts.",
                        verbose_name="active",
                    ),
                ),
                (
                    "date_joined",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="date joined"),
                ),
                ("groups_confirmed_at", models.DateTimeField(blank=True, null=True)),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                ("provided_groups", models.ManyToManyField(blank=True, related_name="+", to="auth.group")),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
                "abstract": False,
            },
            managers=[
                ("objects", django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name="AgentRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("root", models.TextField()),
                ("folder", models.CharField(max_length=255)),
                ("archived", models.BooleanField(default=False)),
                ("example", models.BooleanField(default=False)),
                (
                    "policy",
                    models.CharField(
                        choices=[
                            ("open", "writes apply at once, and risky ones are flagged"),
                            ("guarded", "risky tool writes are held for review"),
                            ("review", "every write becomes a proposal"),
                            ("frozen", "no write is accepted"),
                        ],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("gone", models.BooleanField(default=False)),
                ("agent_id", models.TextField()),
                ("name", models.TextField()),
                ("description", models.TextField()),
                ("search_text", models.TextField()),
                ("lines_cut", models.PositiveIntegerField(default=0)),
                ("problem", models.TextField()),
                (
                    "attention",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Fine"), (1, "Nearly Full"), (2, "Cut"), (3, "Broken")], default=0
                    ),
                ),
                ("has_secret", models.BooleanField(default=False)),
                ("unreviewed", models.BooleanField(default=False)),
                ("risk", models.PositiveIntegerField(default=0)),
                ("waiting_since", models.DateTimeField(null=True)),
                ("memory_names", models.JSONField(default=list)),
                ("path", models.TextField()),
                ("runtime", models.CharField(max_length=40)),
                ("machine", models.CharField(blank=True, db_index=True, max_length=40)),
                ("recalled_at", models.DateTimeField(null=True)),
                ("shared_names", models.TextField(blank=True)),
                ("user_count", models.PositiveIntegerField(db_index=True, default=0)),
                ("users_risk", models.PositiveIntegerField(default=0)),
                ("last_stamp", models.CharField(blank=True, db_index=True, max_length=32)),
                ("renamed_at", models.DateTimeField(null=True)),
                ("renamed_from", models.TextField(blank=True, db_index=True)),
                (
                    "sort_name",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.db.models.functions.comparison.Cast(
                            "search_text", models.CharField(max_length=100)
                        ),
                        output_field=models.TextField(),
                    ),
                ),
                (
                    "urgency",
                    models.GeneratedField(
                        db_persist=True,
                        expression=models.Case(
                            models.When(attention=3, then=4),
                            models.When(attention=2, then=3),
                            models.When(
                                models.Q(
                                    ("has_secret", True),
                                    ("risk__gte", 10),
                                    ("users_risk__gte", 10),
                                    _connector="OR",
                                ),
                                then=2,
                            ),
                            models.When(attention=1, then=1),
                            default=0,
                        ),
                        output_field=models.IntegerField(),
                    ),
                ),
                (
                    "urgent_risk",
                    models.GeneratedField(
                        db_persist=True,
                        expression=models.Case(
                            models.When(
                                models.Q(
                                    ("has_secret", True),
                                    ("risk__gte", 10),
                                    ("users_risk__gte", 10),
                                    _connector="OR",
                                ),
                                then="risk",
                            ),
                            default=0,
                            output_field=models.IntegerField(),
                        ),
                        output_field=models.IntegerField(),
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("labels", models.ManyToManyField(related_name="agents", to="memory.label")),
            ],
        ),
        migrations.CreateModel(
            name="Correction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("undone", models.BooleanField(default=False)),
                ("phrase", models.TextField(blank=True)),
                ("replacement", models.TextField(blank=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="EndUser",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("search_text", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="end_users",
                        to="memory.agentrecord",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.PositiveSmallIntegerField(
                        choices=[(1, "viewer"), (2, "editor"), (3, "reviewer"), (4, "admin")]
                    ),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.agentrecord",
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="grants",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "label",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.label",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Machine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=40, unique=True)),
                ("key", models.UUIDField(default=uuid.uuid4)),
                ("revision", models.BigIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_seen_at", models.DateTimeField(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="machines",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MemoryRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("has_file", models.BooleanField(default=False)),
                ("stored_gauge", models.JSONField(default=dict)),
                ("reach", models.CharField(default="in_prompt", max_length=10)),
                ("signed_off_findings", models.JSONField(default=list)),
                ("bom", models.BooleanField(default=False)),
                ("line_ends", models.JSONField(default=list)),
                ("files_digest", models.CharField(max_length=32)),
                ("settled", models.BooleanField(default=False)),
                ("tokens", models.PositiveIntegerField(default=0)),
                ("token_limit", models.PositiveIntegerField(default=0)),
                ("percent_used", models.PositiveIntegerField(default=0)),
                ("cut_label", models.TextField()),
                ("cut_ranges", models.JSONField(default=list)),
                ("cut_since", models.DateTimeField(null=True)),
                ("estimated", models.BooleanField(default=False)),
                ("stored_findings", models.JSONField(default=list)),
                ("waiting_kinds", models.JSONField(default=list)),
                ("lines_cut", models.PositiveIntegerField(default=0)),
                ("problem", models.TextField()),
                (
                    "attention",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Fine"), (1, "Nearly Full"), (2, "Cut"), (3, "Broken")], default=0
                    ),
                ),
                ("has_secret", models.BooleanField(default=False)),
                ("unreviewed", models.BooleanField(default=False)),
                ("risk", models.PositiveIntegerField(default=0)),
                ("waiting_since", models.DateTimeField(null=True)),
                ("size", models.PositiveIntegerField(default=0)),
                ("accepted_text", models.TextField(null=True)),
                ("link_target", models.TextField(blank=True, db_index=True)),
                ("blame_pending", models.BooleanField(default=False)),
                ("revision", models.PositiveBigIntegerField(default=0)),
                ("file_stamp", models.CharField(blank=True, max_length=100)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memories",
                        to="memory.agentrecord",
                    ),
                ),
                (
                    "end_user",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memory",
                        to="memory.enduser",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="agentrecord",
            name="main",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="memory.memoryrecord",
            ),
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("author", models.CharField(max_length=255)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("browser", "browser"),
                            ("tool", "tool"),
                            ("command", "command"),
                            ("outside", "outside edit"),
                            ("restore", "restore"),
                            ("sync", "sync"),
                        ],
                        max_length=10,
                    ),
                ),
                ("caller", models.CharField(max_length=40)),
                ("session", models.CharField(max_length=100)),
                ("note", models.TextField(blank=True)),
                ("stored_findings", models.JSONField(default=list)),
                ("risk", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("superseded", "Withdrawn"),
                        ],
                        db_index=True,
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("decided_by", models.CharField(blank=True, max_length=255)),
                ("decided_at", models.DateTimeField(null=True)),
                ("reason", models.TextField(blank=True)),
                ("told", models.BooleanField(default=False)),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="proposals",
                        to="memory.memoryrecord",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Intent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("content", models.TextField()),
                ("author", models.CharField(max_length=255)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("browser", "browser"),
                            ("tool", "tool"),
                            ("command", "command"),
                            ("outside", "outside edit"),
                            ("restore", "restore"),
                            ("sync", "sync"),
                        ],
                        max_length=10,
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("reviewer", models.CharField(blank=True, max_length=255)),
                ("created_at", models.DateTimeField()),
                ("reply", models.TextField(blank=True)),
                ("reason", models.TextField(blank=True)),
                ("rejected_lines", models.JSONField(default=list)),
                ("accepted_lines", models.JSONField(default=list)),
                ("attempt", models.UUIDField(null=True)),
                ("draft", models.UUIDField(null=True)),
                ("by_reviewer", models.BooleanField(default=False)),
                ("edited", models.BooleanField(default=False)),
                ("kept_lines", models.JSONField(default=list)),
                (
                    "memory",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="intent",
                        to="memory.memoryrecord",
                    ),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.proposal",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SignInLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("token_hash", models.CharField(max_length=64, unique=True)),
                (
                    "purpose",
                    models.CharField(
                        choices=[("sign-in", "Sign In"), ("password", "Password")],
                        default="sign-in",
                        max_length=10,
                    ),
                ),
                ("expires_at", models.DateTimeField()),
                (
                    "issued_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Text",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("burden", models.PositiveIntegerField(default=0)),
                ("runs", models.JSONField(default=list)),
                ("lines", models.TextField()),
                ("folded", models.TextField()),
                (
                    "base",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memory.text",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="texts",
                        to="memory.memoryrecord",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SyncConflict",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "machine",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="memory.machine"
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="conflicts",
                        to="memory.memoryrecord",
                    ),
                ),
                (
                    "base_text",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="+", to="memory.text"
                    ),
                ),
                (
                    "mine_text",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="+", to="memory.text"
                    ),
                ),
                (
                    "theirs_text",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="+", to="memory.text"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("replaced_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "proposal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="memory.proposal",
                    ),
                ),
                (
                    "base_text",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="+", to="memory.text"
                    ),
                ),
                (
                    "content_text",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="+", to="memory.text"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddField(
            model_name="proposal",
            name="base_text",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.DO_NOTHING, related_name="+", to="memory.text"
            ),
        ),
        migrations.AddField(
            model_name="proposal",
            name="content_text",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.DO_NOTHING, related_name="+", to="memory.text"
            ),
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("line", models.TextField(blank=True)),
                ("resolved_by", models.CharField(blank=True, max_length=255)),
                ("last_author", models.CharField(max_length=255)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("dropped", models.TextField(blank=True)),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="threads",
                        to="memory.memoryrecord",
                    ),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="threads",
                        to="memory.proposal",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("author", models.CharField(max_length=255)),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="comments",
                        to="memory.thread",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100)),
                ("token_hash", models.CharField(max_length=64, unique=True)),
                ("ending", models.CharField(max_length=4)),
                ("read_only", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                ("minute", models.BigIntegerField(default=0)),
                ("requests", models.PositiveIntegerField(default=0)),
                (
                    "agent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="access_tokens",
                        to="memory.agentrecord",
                    ),
                ),
                (
                    "end_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to="memory.enduser",
                    ),
                ),
                (
                    "machine",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to="memory.machine",
                    ),
                ),
                (
                    "made_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="made_tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="children",
                        to="memory.token",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="access_tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("deleted", models.BooleanField(default=False)),
                ("author", models.CharField(max_length=255)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("browser", "browser"),
                            ("tool", "tool"),
                            ("command", "command"),
                            ("outside", "outside edit"),
                            ("restore", "restore"),
                            ("sync", "sync"),
                        ],
                        max_length=10,
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("tokens", models.PositiveIntegerField()),
                ("token_limit", models.PositiveIntegerField()),
                ("token_change", models.IntegerField()),
                ("created_at", models.DateTimeField(db_index=True)),
                ("decided", models.BooleanField(default=False)),
                ("text_id", models.CharField(max_length=32)),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="memory.memoryrecord",
                    ),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="versions",
                        to="memory.proposal",
                    ),
                ),
                (
                    "stored_text",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memory.text",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="memoryrecord",
            name="baseline",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="memory.version"
            ),
        ),
        migrations.AddField(
            model_name="memoryrecord",
            name="head",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="memory.version"
            ),
        ),
        migrations.CreateModel(
            name="Line",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=32)),
                ("text", models.TextField()),
                ("section", models.TextField()),
                ("by_person", models.BooleanField(default=False)),
                ("number", models.PositiveIntegerField(default=0)),
                ("excerpt", models.TextField(default="")),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="lines",
                        to="memory.memoryrecord",
                    ),
                ),
                (
                    "removed_in",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.version",
                    ),
                ),
                (
                    "written_in",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="memory.version"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Flag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("stored_finding", models.JSONField()),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="flags",
                        to="memory.memoryrecord",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="flags", to="memory.version"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CorrectionResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("error", models.TextField(blank=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("saved", "Saved"),
                            ("merged", "Merged"),
                            ("unchanged", "Unchanged"),
                            ("pending", "Pending"),
                            ("failed", "Not changed"),
                            ("undone", "Undone"),
                            ("withdrawn", "Withdrawn"),
                            ("undo_pending", "Undoing it is proposed"),
                            ("undo_failed", "Not undone"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "correction",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="results",
                        to="memory.correction",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.memoryrecord",
                    ),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.proposal",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.version",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="agentrecord",
            name="latest",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="memory.version"
            ),
        ),
        migrations.CreateModel(
            name="Activity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("session", models.CharField(max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("prompt", "Prompt served"),
                            ("call", "Tool call"),
                            ("error", "Error"),
                            ("evicted", "Evicted"),
                            ("expired", "Expired"),
                            ("removed", "Removed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("text", models.TextField()),
                ("version", models.CharField(blank=True, max_length=32)),
                ("dropped", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("chosen", models.JSONField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="activity",
                        to="memory.agentrecord",
                    ),
                ),
                (
                    "end_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.enduser",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["agent", "end_user", "session", "id"], name="activity_by_session")
                ],
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("issuer", models.CharField(max_length=255)),
                ("subject", models.CharField(max_length=255)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="identities",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("issuer", "subject"), name="one_account_per_identity")
                ],
            },
        ),
        migrations.CreateModel(
            name="LiveBuffer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("session", models.CharField(max_length=100)),
                ("items", models.JSONField(default=list)),
                ("evicted", models.JSONField(default=list)),
                ("expired", models.JSONField(default=list)),
                ("used_at", models.DateTimeField(db_index=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="buffers",
                        to="memory.agentrecord",
                    ),
                ),
                (
                    "end_user",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.enduser",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("end_user", None)),
                        fields=("agent", "session"),
                        name="one_own_buffer_per_session",
                    ),
                    models.UniqueConstraint(
                        fields=("end_user", "agent", "session"), name="one_users_buffer_per_session"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("local_id", models.CharField(max_length=255)),
                ("arrived", models.JSONField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="links",
                        to="memory.agentrecord",
                    ),
                ),
                (
                    "machine",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="links", to="memory.machine"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("machine", "local_id"), name="one_link_per_local_agent"),
                    models.UniqueConstraint(fields=("machine", "agent"), name="one_link_per_agent"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Dismissal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=32)),
                ("author", models.CharField(max_length=255)),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="dismissals",
                        to="memory.memoryrecord",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("memory", "key"), name="one_dismissal_per_finding")
                ],
            },
        ),
        migrations.CreateModel(
            name="Caller",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("session", models.CharField(max_length=100)),
                ("key", models.CharField(max_length=40)),
                ("label", models.CharField(max_length=150)),
                ("has_read", models.BooleanField(default=False)),
                ("last_seen_at", models.DateTimeField(db_index=True)),
                ("seen", models.JSONField(default=dict)),
                ("heard_until", models.DateTimeField(null=True)),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="callers",
                        to="memory.memoryrecord",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("memory", "session", "key"), name="one_row_per_caller")
                ],
            },
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("draft", models.UUIDField()),
                ("attempt", models.UUIDField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="receipts",
                        to="memory.memoryrecord",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("memory", "draft"), name="one_receipt_per_draft")
                ],
            },
        ),
        migrations.CreateModel(
            name="Rejection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=32)),
                ("text", models.TextField()),
                ("reason", models.TextField(blank=True)),
                ("author", models.CharField(max_length=255)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("removal", models.BooleanField(default=False)),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rejections",
                        to="memory.memoryrecord",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("memory", "key"), name="one_rejection_per_line")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="version",
            index=models.Index(fields=["memory", "text_id"], name="versions_by_text"),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(fields=("memory", "number"), name="versions_count_up"),
        ),
        migrations.AddIndex(
            model_name="memoryrecord",
            index=models.Index(fields=["agent", "end_user"], name="own_memories"),
        ),
        migrations.AddIndex(
            model_name="memoryrecord",
            index=models.Index(fields=["agent", "risk", "head"], name="memories_by_risk"),
        ),
        migrations.AddIndex(
            model_name="memoryrecord",
            index=models.Index(fields=["agent", "waiting_since"], name="waiting_memories"),
        ),
        migrations.AddIndex(
            model_name="memoryrecord",
            index=models.Index(
                condition=models.Q(("has_secret", True)), fields=["agent"], name="memories_with_secrets"
            ),
        ),
        migrations.AddConstraint(
            model_name="memoryrecord",
            constraint=models.UniqueConstraint(fields=("agent", "name"), name="one_record_per_memory"),
        ),
        migrations.AddIndex(
            model_name="line",
            index=models.Index(fields=["memory", "removed_in"], name="removed_lines"),
        ),
        migrations.AddConstraint(
            model_name="line",
            constraint=models.UniqueConstraint(fields=("memory", "key"), name="one_row_per_line"),
        ),
        migrations.AddIndex(
            model_name="agentrecord",
            index=models.Index(
                condition=models.Q(("archived", False), ("gone", False)),
                fields=[
                    "-urgency",
                    "-has_secret",
                    "-urgent_risk",
                    "-lines_cut",
                    "sort_name",
                    "id",
                    "root",
                    "machine",
                    "folder",
                ],
                name="agents_by_urgency",
            ),
        ),
        migrations.AddIndex(
            model_name="agentrecord",
            index=models.Index(
                condition=models.Q(("archived", False), ("gone", False)),
                fields=["sort_name", "id"],
                name="agents_by_name",
            ),
        ),
        migrations.AddIndex(
            model_name="agentrecord",
            index=models.Index(
                condition=models.Q(("archived", False), ("gone", False)),
                fields=["runtime", "root", "machine", "folder", "gone", "archived"],
                name="agents_counted",
            ),
        ),
        migrations.AddIndex(
            model_name="agentrecord",
            index=models.Index(
                condition=models.Q(("gone", True), ("archived", True), ("example", True), _connector="OR"),
                fields=["id"],
                name="agents_set_apart",
            ),
        ),
        migrations.AddIndex(
            model_name="agentrecord",
            index=models.Index(
                condition=models.Q(("archived", False), ("waiting_since__isnull", False)),
                fields=["-risk", "waiting_since", "id", "root", "machine", "folder", "archived"],
                name="agents_in_inbox",
            ),
        ),
        migrations.AddConstraint(
            model_name="agentrecord",
            constraint=models.UniqueConstraint(fields=("folder", "root"), name="one_record_per_folder"),
        ),
    ]
