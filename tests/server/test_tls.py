import ssl

import aiohttp
import pytest
import trustme

from extender.documents import InputError
from extender.memory.objects import node, pod
from extender.server.tls import Certificates
from tests.server.rig import rig_of


def write_files(folder, authority):
    leaf = authority.issue_cert("127.0.0.1")
    paths = [folder / name for name in ("tls.crt", "tls.key", "ca.crt")]
    for path, blob in zip(paths, (leaf.cert_chain_pems[0], leaf.private_key_pem, authority.cert_pem), strict=True):
        blob.write_to_path(folder / "new")
        (folder / "new").replace(path)
    return paths


async def is_served(rig, trusting, signed_by):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.configure_trust(context)
    if signed_by:
        signed_by.issue_cert("scheduler").configure_cert(context)
    try:
        return (await rig.post("filter", json={"Pod": pod("a"), "NodeNames": ["n1"]}, ssl=context))[0] == 200
    except aiohttp.ClientError:
        return False


async def test_only_the_cas_clients_are_served_also_after_a_rotation(tmp_path):
    old, new = trustme.CA(), trustme.CA()
    paths = write_files(tmp_path, old)
    async with rig_of(node("n1"), tls=Certificates(*paths).context) as rig:
        assert [await is_served(rig, old, signer) for signer in (old, new, None)] == [True, False, False]
        paths[1].write_text("half written")
        assert await is_served(rig, old, old)
        write_files(tmp_path, new)
        assert [await is_served(rig, new, signer) for signer in (old, new, None)] == [False, True, False]


@pytest.mark.parametrize("spoiled", range(3))
def test_a_bad_file_is_named(tmp_path, spoiled):
    paths = write_files(tmp_path, trustme.CA())
    paths[spoiled].write_text("not PEM")
    with pytest.raises(InputError, match=f"{paths[spoiled].name}.*PEM"):
        Certificates(*paths)
    paths[spoiled].unlink()
    with pytest.raises(InputError, match=f"{paths[spoiled].name}: No such file"):
        Certificates(*paths)
