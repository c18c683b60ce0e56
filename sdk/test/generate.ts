/** Prints src/wire.ts from docs/openapi.json. */

import { compile, type JSONSchema } from "json-schema-to-typescript";
import { document, type Operation, operations } from "./openapi.js";

function object(members: [name: string, schema: JSONSchema | undefined, required: boolean][]): JSONSchema {
  const present = members.filter(([, schema]) => schema);
  return {
    type: "object",
    properties: Object.fromEntries(present.map(([name, schema]) => [name, schema ?? {}])),
    required: present.filter(([, , required]) => required).map(([name]) => name),
  };
}

function describe({ parameters = [], requestBody, responses }: Operation): JSONSchema {
  const group = (name: string, place: string): [string, JSONSchema | undefined, boolean] => {
    const members = parameters.filter((parameter) => parameter.in === place);
    const schema = object(members.map((it) => [it.name, it.schema, it.required]));
    return [name, members.length > 0 ? schema : undefined, members.some((it) => it.required)];
  };
  const success = Object.entries(responses).find(([status]) => status.startsWith("2"))?.[1];
  return object([
    group("ids", "path"),
    group("query", "query"),
    ["json", requestBody?.content["application/json"]?.schema, requestBody?.required ?? false],
    ["reply", success?.content?.["application/json"]?.schema ?? { type: "null" }, true],
  ]);
}

const schema = {
  ...object([...operations].map(([route, operation]) => [route, describe(operation), true])),
  $defs: document.components.schemas,
};
const source = await compile(
  JSON.parse(JSON.stringify(schema).replaceAll("components/schemas", "$defs")),
  "Operations",
  {
    additionalProperties: false,
    bannerComment: "// Generated from docs/openapi.json by `sdk/check --update`.",
    ignoreMinAndMaxItems: true,
    unreachableDefinitions: true,
    style: { printWidth: 120 },
  },
);
process.stdout.write(source);
