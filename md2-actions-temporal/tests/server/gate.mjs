// Puts TLS and an API key in front of the server at TEMPORAL_ADDRESS, and prints its own address.

import { readFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";

const upstream = connect(`http://${process.env.TEMPORAL_ADDRESS}`);
const gate = createSecureServer({ key: readFileSync("key.pem"), cert: readFileSync("cert.pem") });

gate.on("stream", (stream, headers) => {
  stream.on("error", () => undefined);
  if (headers.authorization !== "Bearer right") {
    return stream.respond({ "content-type": "application/grpc", "grpc-status": 16 }, { endStream: true });
  }
  const call = upstream.request({ ...headers, ":scheme": "http" }).on("error", () => stream.close());
  let trailers = {};
  call.on("trailers", (received) => (trailers = received));
  call.on("response", (received) => {
    const hasEnded = "grpc-status" in received;
    stream.respond(received, { endStream: hasEnded, waitForTrailers: !hasEnded });
    stream.on("wantTrailers", () => stream.sendTrailers(trailers));
    if (!hasEnded) call.pipe(stream);
  });
  stream.pipe(call);
});
gate.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${gate.address().port}`));
