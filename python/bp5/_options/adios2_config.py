"""What ADIOS2's XML and YAML files say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import Element

from bp5._options.lenient_xml import parse_xml, text_of


@dataclass
class IoConfig:
    """One ``io`` of an ADIOS2 configuration."""

    engine: str
    parameters: Mapping[str, Any]
    operations: list[tuple[str, str, Mapping[str, Any]]] = field(default_factory=list)
    """Each with its variable, its operator and the parameters."""
    transports: list[tuple[str, Mapping[str, Any]]] = field(default_factory=list)


def parse_ios(content: bytes, suffix: str) -> dict[str, IoConfig]:
    return _ios_of_xml(content) if suffix == ".xml" else _ios_of_yaml(content)


def _ios_of_xml(content: bytes) -> dict[str, IoConfig]:
    def parameters(element: Element) -> dict[str, str]:
        return {p.get("key", ""): p.get("value", "") for p in element.findall("parameter")}

    root = parse_xml(content, "adios-config")
    operators = {operator.get("name"): operator for operator in root.findall("operator")}
    ios = {}
    for element in root.findall("io"):
        engine = next(element.iterfind("engine"), Element("engine"))
        io = ios[element.get("name", "")] = IoConfig(engine.get("type", ""), parameters(engine))
        io.transports = [(t.get("type", ""), parameters(t)) for t in element.findall("transport")]
        for variable in element.findall("variable"):
            for operation in variable.findall("operation"):
                base = operators.get(operation.get("operator"), operation)
                settings = parameters(base) | parameters(operation)
                io.operations.append((variable.get("name", ""), base.get("type", ""), settings))
    return ios


def _ios_of_yaml(content: bytes) -> dict[str, IoConfig]:
    import yaml

    ios = {}
    try:
        # Every value stays text, and ADIOS2 reads only the first document.
        for entry in next(yaml.load_all(text_of(content), yaml.BaseLoader), None) or []:
            if "IO" not in entry.keys():  # noqa: SIM118 - a text has no keys
                continue
            parameters = dict(entry.get("Engine") or {})
            io = ios[entry["IO"]] = IoConfig(parameters.pop("Type", ""), parameters)
            for transport in map(dict, entry.get("Transports") or []):
                io.transports.append((transport.pop("Type", "File"), transport))
            for variable in entry.get("Variables") or []:
                for operation in map(dict, variable.get("Operations") or []):
                    io.operations.append((variable["Variable"], operation.pop("Type"), operation))
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    except KeyError as error:
        raise ValueError(f"an entry lacks {error}") from None
    except AttributeError:
        raise ValueError("it is no list of entries with IO, Engine and Variables") from None
    return ios
