"""The config's JSON schema, for editors and Snakemake's catalogue. `make format` prints it into workflow/schemas/.

The workflow itself checks a config with the model, which also knows the rules that span several keys.
"""

from typing import Any

import yaml
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from banditcert.experiments.config import Config


class _Brief(GenerateJsonSchema):
    """A title would only repeat its key, and a section's default would repeat those of its keys."""

    def default_schema(self, schema: Any) -> dict[str, Any]:
        is_section = isinstance(schema.get("default"), BaseModel)
        return self.generate_inner(schema["schema"]) if is_section else super().default_schema(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def config_schema() -> dict[str, Any]:
    header = {"$schema": GenerateJsonSchema.schema_dialect, "description": "config/README.md describes each key."}
    return header | Config.model_json_schema(schema_generator=_Brief)


if __name__ == "__main__":
    print("# Made from banditcert.experiments.config by `make format`.")
    print(yaml.safe_dump(config_schema(), sort_keys=False, default_flow_style=None, width=120), end="")
